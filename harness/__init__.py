"""What the tests and the benchmarks both use: face sets, servers, databases and OpenCV's own LBPH."""
