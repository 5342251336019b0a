"""An OpenAI-compatible chat endpoint on loopback, which replays answers in place of a model.

with ChatServer(recorded("llm.csv")) as server:
    ...  # Attach server.spec(), or a settings file from server.write_settings(path).
"""

import csv
import json
import threading
from pathlib import Path

from harness.rule_server import RuleServer


def recorded(path):
    """The answers in a file with the columns `text` and `llm`. Other texts get no class."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        answers = {row["text"]: row["llm"] for row in csv.DictReader(file)}
    return lambda text: answers.get(text, "I cannot tell.")


class ChatServer(RuleServer):
    """`label(text)` gives the reply to an item's text, which is the last message's first line.

    Beside a `RuleServer`'s modes there is "cut", for replies that break off. With `structured`
    the server keeps to a `response_format`; with None it ignores one, and with False refuses it.
    """

    def __init__(self, label=lambda text: "", *, structured=True, **options):
        self.structured = structured
        self.answered = []  # the last message of each request that got a whole reply
        self.most_at_once = self._at_once = 0
        self._counting = threading.Lock()
        super().__init__(label, **options)
        self.url = f"{self.origin}/v1"

    def spec(self, **settings):
        own = {"kind": "language_model", "url": self.url, "model": "replay", "in_house": True}
        return own | settings

    def write_settings(self, path, **settings):
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in self.spec(**settings).items())
        Path(path).write_text("".join(lines), encoding="utf-8")
        return path

    def _respond(self, request):
        if request.mode not in ("ok", "cut"):
            return super()._respond(request)
        if request.path != "/v1/chat/completions":
            return 404, {}, {"error": {"message": "There is no such path."}}
        if self.structured is False and "response_format" in request.body:
            return 400, {}, {"error": {"message": "response_format is not supported."}}
        with self._counting:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            return 200, {}, self._complete(request)
        finally:
            with self._counting:
                self._at_once -= 1

    def _complete(self, request):
        messages = [message["content"] for message in request.body["messages"]]
        reply = self.label(messages[-1].partition("\n")[0])
        if self.structured and "response_format" in request.body:
            reply = json.dumps({"class": reply})
        if request.mode == "cut":
            return completion(reply[: len(reply) // 2], "length", messages)
        self.answered.append(messages[-1])
        return completion(reply, "stop", messages)


def completion(reply, finish_reason="stop", messages=()):
    """A reply's body. A word counts as a token."""
    read, written = sum(len(message.split()) for message in messages), len((reply or "").split())
    message = {"role": "assistant", "content": reply}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": "replay",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }
