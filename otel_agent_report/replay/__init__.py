"""Playing the part of the model and of the tools from a recorded run.

The server decides everything. `requests`, `wire` and `server` speak the providers' APIs, `recording` reads
what each call answered, `conversation` and `matching` find the call that a request stands for, `tools` has
the tools' results, `live` prepares and reads real calls, and `playback` joins them. `environment`,
`in_process` and `shim/` are the program's side.
"""
