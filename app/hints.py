"""What a reply tells the person at a kiosk, or its integrator, to do differently."""

NEAR_MISS = "You were not recognised. Face the camera, in even light, and try again."
# This is by the reason for a face's poor quality.
ADVICE = {
    "too_small": "Move closer to the camera.",
    "too_dark": "It is too dark. Turn towards the light.",
    "too_bright": "It is too bright. Step out of the direct light.",
    "low_contrast": "The picture is washed out. Clean the lens, and keep bright light out of it.",
    "blurred": "The picture is blurred. Hold still and look at the camera.",
    "noisy": "The picture is grainy. Add more light.",
    "enlarged": "The face was enlarged from too few pixels. Use the original, or take a closer photo.",
    "not_a_face": "No upright face fills the picture. Crop it to one, or leave out detect=false.",
    "featureless": "The picture shows nothing. Check that the camera is not covered.",
}
# These follow a failed liveness check.
TURN_BOTH_WAYS = "Look at the camera, then turn your head slowly to the left and to the right."
TURN_LESS = "Turn your head less far, and keep both eyes in view."
TURN_FURTHER = "Turn your head further to the {side}."
# These follow a miss in a classic collection that holds the other kind of crop.
HOLDS_CROPS = (
    "This collection holds ready-made crops, and a detected face matches those less well. "
    "Send a crop that is cut as they were with detect=false, or enrol the photos under the robust profile."
)
HOLDS_DETECTED = (
    "This collection holds detected faces, and a crop sent with detect=false matches those less well. "
    "Send the whole photo without detect=false."
)
