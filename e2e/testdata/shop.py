"""A WSGI application for gunicorn, with a WebSocket that greets and then waits for its client to leave."""

import base64
import hashlib

WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def app(environ, start_response):
    if environ["PATH_INFO"] != "/socket":
        start_response("200 OK", [("Content-Length", "2")])
        return [b"ok"]

    key = environ["HTTP_SEC_WEBSOCKET_KEY"].encode()
    accept = base64.b64encode(hashlib.sha1(key + WEBSOCKET_GUID).digest())
    connection = environ["gunicorn.socket"]
    connection.sendall(
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n"
    )
    connection.sendall(b"\x81\x02hi")
    while connection.recv(1024):
        pass
    start_response("101 Switching Protocols", [("Content-Length", "0")])
    return []
