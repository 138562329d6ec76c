"""tflite-micro and LiteRT, for operators that the NPU lacks and for a second opinion."""
