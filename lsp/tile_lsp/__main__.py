from tile_lsp.cli import main

main()
