"""How a model finds tools without paying for their definitions up front.

`deferral` decides which tools are listed whole. `directory` writes the names of the others into the
descriptions of the three `gateway_tools`. `menus` puts together what each `Route` lists. `ToolSearch`
answers `search_tools`, and is the only user of the index. `arguments` reads what models really send.
"""
