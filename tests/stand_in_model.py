"""A model on loopback that always answers "done", for a real agent program to talk to.

    stand_in_model.py PLAN.json COMMAND...

It runs the command, and then writes the agent's requests to PLAN.log. The plan is a list
with the files that the agent writes in each of its turns. This runs in a network of its own, where
the port is free.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8123
USAGE = {"input_tokens": 1, "output_tokens": 1}


def anthropic():
    message = {"id": "m", "type": "message", "role": "assistant", "model": "mock", "content": []}
    yield {"type": "message_start", "message": message | {"usage": USAGE}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "text_delta", "text": "done"},
    }
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE}
    yield {"type": "message_stop"}


def openai():
    content = [{"type": "output_text", "text": "done"}]
    item = {"type": "message", "role": "assistant", "id": "m", "content": content}
    yield {"type": "response.created", "response": {"id": "r"}}
    yield {"type": "response.output_item.done", "item": item}
    usage = USAGE | {"total_tokens": 2}
    yield {"type": "response.completed", "response": {"id": "r", "usage": usage}}


def google():
    content = {"role": "model", "parts": [{"text": "done"}]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        path = self.path.partition("?")[0]
        endings = {"/messages": anthropic, "/responses": openai, ":streamGenerateContent": google}
        events = next((make for end, make in endings.items() if path.endswith(end)), None)
        if not events:
            self.send_error(404)
            return
        # Without tools, it asks for a title or the like.
        if json.loads(body).get("tools"):
            for name, text in (edits[len(turns)] if len(turns) < len(edits) else {}).items():
                (root / name).write_text(text)
            turns.append(body)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events():
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    plan, root, turns = Path(sys.argv[1]), Path.cwd(), []
    edits = json.loads(plan.read_text())
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    exit_code = subprocess.call(sys.argv[2:])
    plan.with_suffix(".log").write_text(json.dumps(turns))
    sys.exit(exit_code)
