"""Presentation of results: Plotly figures, HTML pages and terminal summaries."""
