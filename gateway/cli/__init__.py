"""The `toolbooth` command: arguments, output and exit codes.

`main` lists the commands. The modules that declare them import nothing heavy until a command runs, so that
`--help` is quick. Results go to stdout and messages to stderr, both through `output`.
"""
