"""The two profiles that describe a face by Local Binary Pattern Histograms."""

ADVICE_WHEN_STRUGGLING = (
    "LBPH is struggling, as it can when the camera changes, or with one photo a person. Enrol more photos "
    "from the camera that will match them, or switch to the neural profile, which needs nobody enrolled "
    "again: run `lbph models pull sface` and then `lbph rebuild --profile neural --collection NAME`."
)
