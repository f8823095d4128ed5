"""The default shares of strangers that automatic thresholds may admit, for the engine and the API alike."""

IDENTIFY_RATE = 0.005
VERIFY_RATE = 0.001
