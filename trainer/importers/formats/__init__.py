"""The files of LIBSVM, e1071, ONNX and OpenCV, each read into a Source."""
