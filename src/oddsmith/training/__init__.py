"""Term selection, penalty selection and the final fit."""
