"""A server on the official Python SDK, with what the conformance suite calls.

Usage: server.py (stdio | http | oauth). Over HTTP it takes a free port, and prints its URL.
"""

import asyncio
import json
import socket
import sys
from typing import Annotated, Any

import uvicorn
from issuer import Issuer
from mcp import types
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import (
    Audio,
    Context,
    Elicit,
    Image,
    MCPServer,
    Resolve,
    UserMessage,
)
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
issuer = Issuer()
auth = AuthSettings(
    issuer_url=origin,
    resource_server_url=f"{origin}/mcp",
    validate_token_resource=True,
    required_scopes=["tools"],
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
guard = {"auth": auth, "auth_server_provider": issuer} if sys.argv[1] == "oauth" else {}
server = MCPServer("peer", log_level="ERROR", **guard)

IMAGE = Image(data=b"\x89PNG", format="png")


def embedded(uri: str) -> types.EmbeddedResource:
    return types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, mime_type="text/plain", text="Within."))


def offer(name: str, *content: object) -> None:
    server.add_tool(lambda: list(content), name, description="Gives some content.", structured_output=False)


def offer_form(name: str, fields: dict[str, Any]) -> None:
    async def ask(context: Context, message: str = "Fill this in.") -> str:
        schema = {"type": "object", "properties": fields}
        answer = await context.session.elicit_form(message, schema, context.request_id)
        return f"Elicitation completed: action={answer.action}, content={json.dumps(answer.content)}"

    server.add_tool(ask, name, description="Asks for a form.")


offer("test_simple_text", "Plain.")
offer("test_image_content", IMAGE)
offer("test_audio_content", Audio(data=b"RIFF", format="wav"))
offer("test_embedded_resource", embedded("test://embedded-resource"))
offer("test_multiple_content_types", "Plain.", IMAGE, embedded("test://mixed-content-resource"))
offer("test_reconnection", "Plain.")

TEXT = {"type": "string"}
OPTIONS = TEXT | {"enum": ["option1", "option2"]}
TITLED = [{"const": f"value{number}", "title": str(number)} for number in (1, 2)]
offer_form("test_elicitation", {"username": TEXT, "email": TEXT})
offer_form(
    "test_elicitation_sep1034_defaults",
    {
        "name": TEXT | {"default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": TEXT | {"enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": True},
    },
)
offer_form(
    "test_elicitation_sep1330_enums",
    {
        "untitledSingle": OPTIONS,
        "titledSingle": TEXT | {"oneOf": TITLED},
        "legacyEnum": TEXT | {"enum": ["opt1"], "enumNames": ["One"]},
        "untitledMulti": {"type": "array", "items": OPTIONS},
        "titledMulti": {"type": "array", "items": {"anyOf": TITLED}},
    },
)


@server.tool(description="Fails.")
def test_error_handling() -> str:
    raise ToolError("It failed.")


@server.tool(description="Logs as it goes.")
async def test_tool_with_logging(context: Context) -> str:
    for step in range(3):
        await context.info(f"Step {step}")
        await asyncio.sleep(0.05)
    return "Done."


@server.tool(description="Reports how far it is.")
async def test_tool_with_progress(context: Context) -> str:
    for done in (0, 50, 100):
        await context.report_progress(done, 100)
        await asyncio.sleep(0.05)
    return "Done."


@server.tool(description="Asks the model.")
async def test_sampling(context: Context, prompt: str) -> str:
    question = types.SamplingMessage(role="user", content=types.TextContent(text=prompt))
    answer = await context.session.create_message([question], max_tokens=9, related_request_id=context.request_id)
    return f"LLM response: {answer.content.text}"


class Named(BaseModel):
    name: str


def ask_for_a_name() -> Elicit[Named]:
    return Elicit("What is it called?", Named)


@server.tool(description="Asks for a name, in the way of whichever revision is spoken.")
def greet(named: Annotated[Named, Resolve(ask_for_a_name)]) -> str:
    return f"Hello, {named.name}."


@server.tool(description="Ends the validity of what was issued so far.")
def expire(for_good: bool = False) -> str:
    return issuer.expire(for_good)


@server.resource("test://static-text", description="A text.", mime_type="text/plain")
def text() -> str:
    return "A text."


@server.resource("test://static-binary", description="A picture.", mime_type="image/png")
def picture() -> bytes:
    return b"\x89PNG"


@server.resource("test://template/{key}/data", description="A record.", mime_type="application/json")
def record(key: str) -> str:
    return json.dumps({"id": key})


@server.prompt(description="Plain.")
def test_simple_prompt() -> str:
    return "A prompt."


@server.prompt(description="With arguments.")
def test_prompt_with_arguments(arg1: str, arg2: str) -> str:
    return f"{arg1} and {arg2}"


@server.prompt(description="With a resource.")
def test_prompt_with_embedded_resource(resourceUri: str) -> list[UserMessage]:
    return [UserMessage(embedded(resourceUri))]


@server.prompt(description="With a picture.")
def test_prompt_with_image() -> list[UserMessage]:
    return [UserMessage(IMAGE.to_image_content())]


@server.completion()
async def complete(_reference: object, _argument: object, _context: object) -> types.Completion:
    return types.Completion(values=["paris"])


async def accept(_context: object, _params: object) -> types.EmptyResult:
    return types.EmptyResult()


# The SDK's high-level server no longer offers these.
for method, params in [
    ("logging/setLevel", types.SetLevelRequestParams),
    ("resources/subscribe", types.SubscribeRequestParams),
    ("resources/unsubscribe", types.UnsubscribeRequestParams),
]:
    server._lowlevel_server.add_request_handler(method, params, accept)

if sys.argv[1] == "stdio":
    server.run()
else:
    print(f"{origin}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
