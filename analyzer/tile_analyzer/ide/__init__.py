"""What an editor asks about tile code, answered as plain data. Nothing here knows of LSP.

Lines and columns count from 1, in code points, as in a `Span`.
"""
