"""Sends recorded replies to the agent.

`source` asks the matcher for a call's recording, and `player` sends it. On the way, values that
differ in this run are rebound, `reply_headers` corrects lengths and checksums, and `mcp_frames`
puts in the live JSON-RPC ids and says what an MCP frame must wait for.
"""
