from tests.table_helpers import write_file

__all__ = ["write_file"]
