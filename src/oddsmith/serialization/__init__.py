"""The model file: its versions and the migrations between them."""
