"""The public functions on tables: `fit`, `infer`, `evaluate`, `load` and `Model`."""
