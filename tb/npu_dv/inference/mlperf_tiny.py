"""Where the MLPerf Tiny models are published, and how each is recognized."""

SOURCE = "https://raw.githubusercontent.com/mlcommons/tiny/1afd2c9820f795965a6134facd0b4dfae41ef23f"
# The benchmark, the file and its SHA-256
MODELS = (
    (
        "keyword_spotting",
        "kws_ref_model.tflite",
        "aeea436800704fce17b17292e4412630ad856e9d777c044c64ef748a880bd0ae",
    ),
    (
        "visual_wake_words",
        "vww_96_int8.tflite",
        "597a384c8c2c8a1276f04702f25013b7838f2f814f1ca7c174d295b73e3d6b7b",
    ),
    (
        "image_classification",
        "pretrainedResnet_quant.tflite",
        "3c002613d1b2475eb51dd78dfb85a546c8ae658dee71cf6ade43b022fe205415",
    ),
    (
        "image_classification",
        "pretrainedResnet_large_int8.tflite",
        "dc27dcd823f5665533352f7da516b0c9bc6f089914b8283782e55961b3423fcf",
    ),
    (
        "anomaly_detection",
        "ad01_int8.tflite",
        "87cf24194ef93d1d9b11a591d805526b98008e351655d29883c825c9c106ba24",
    ),
    (
        "streaming_wakeword",
        "str_ww_ref_model.tflite",
        "3af8550895ba7d5c584277102b5075c52dcfa63ba9d2b2240f37c4e6abd5dd2b",
    ),
)
