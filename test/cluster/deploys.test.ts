import { testDeploys } from "../harness/deploys.js";
import { testNodes } from "./nodes.js";

testDeploys((options) => testNodes(2, options));
