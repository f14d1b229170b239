// What `#web-socket` is outside Node: see `imports` in package.json.

export default WebSocket;
