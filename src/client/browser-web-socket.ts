// What `#web-socket` is outside Node. In Node it is the `ws` package: see `imports` in package.json.

export default WebSocket;
