"""The tutorials' loop, for ORACLE_PYTHON: watch_baseline.py SOURCE CROPS. It prints CPU seconds a frame."""

import sys
import time

import cv2
import numpy as np

FRAMES = 60

cv2.setNumThreads(1)
crops = np.load(sys.argv[2])
model = cv2.face.LBPHFaceRecognizer_create()
model.train(list(crops), np.arange(len(crops)) // 5)
cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
camera = cv2.VideoCapture(sys.argv[1])
started = time.process_time()
for _ in range(FRAMES):
    grey = cv2.cvtColor(camera.read()[1], cv2.COLOR_BGR2GRAY)
    smallest = (grey.shape[1] // 10, grey.shape[0] // 10)
    for x, y, width, height in cascade.detectMultiScale(grey, 1.2, 5, minSize=smallest):
        model.predict(grey[y : y + height, x : x + width])
print((time.process_time() - started) / FRAMES)
