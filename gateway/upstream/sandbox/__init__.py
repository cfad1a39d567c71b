"""Keeps a launched server away from the gateway's files and from other people's, with Landlock and seccomp.

A `Sandbox` (`settings`) is what the configuration asks for one server. For each start, `grants` turns it into
the paths that the child may use: the `system`, its `program`, what `known_servers` need, and the operator's
lists, all held against the gateway's secrets (`paths`). `planning` adds the command and its environment, and
`launching` hands that plan to the `launcher`, a script that confines itself and becomes the server. For npx
and uvx, `packages` first fetches the server, once for everybody; `runners` knows those two commands. `kernel`
says what this machine can enforce.
"""
