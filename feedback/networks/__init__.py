"""Neural codecs: their layers, the trainer and compiled inference.

`codec`, `recipe`, `device`, `quiet`, `compiled` and `authors` are light to import. The others load Keras.
"""
