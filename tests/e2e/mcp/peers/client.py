"""The official Python client. It makes the given calls, and prints all that it was told.

Usage: client.py CALLS (URL | COMMAND...)
"""

import asyncio
import json
import os
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client


async def sample(_context: object, _params: object) -> types.CreateMessageResult:
    return types.CreateMessageResult(role="assistant", model="none", content=types.TextContent(text="Sampled."))


async def elicit(_context: object, _params: object) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": "Given"})


async def main(calls: str, target: str, *arguments: str) -> None:
    told: dict[str, Any] = {"has_progress": False}

    async def note_progress(_done: float, _total: float | None, _message: str | None) -> None:
        told["has_progress"] = True

    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {os.environ.get('KEY')}"}, timeout=120)
    server = (
        streamable_http_client(target, http_client=http)
        if target.startswith("http")
        else StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ))
    )
    async with http, Client(server, sampling_callback=sample, elicitation_callback=elicit) as client:
        told |= {"revision": client.protocol_version, "instructions": client.instructions}
        told["tools"] = (await client.list_tools()).tools
        if client.server_capabilities.prompts:
            prompts = (await client.list_prompts()).prompts
            told["prompts"] = [prompts, await client.get_prompt(prompts[0].name)]
        if client.server_capabilities.resources:
            resources = (await client.list_resources()).resources
            told["resources"] = [resources, await client.read_resource(resources[0].uri)]
        told["results"] = [
            await client.call_tool(name, given, progress_callback=note_progress) for name, given in json.loads(calls)
        ]
    print(json.dumps(told, default=lambda model: model.model_dump(mode="json", by_alias=True, exclude_none=True)))


asyncio.run(main(*sys.argv[1:]))
