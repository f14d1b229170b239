// What `#fetch` is outside Node: see `imports` in package.json.

export default (url: string | URL, init: RequestInit): Promise<Response> => fetch(url, init);
