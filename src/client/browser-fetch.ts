// What `#fetch` is outside Node: see `imports` in package.json.

import { sendWith } from "../net/answer.js";

export default sendWith((url, init) => fetch(url, init));
