// Runs the ring on Dawn. Usage: node dawn.mjs SHADER
import { readFileSync } from "node:fs";
import { argv, exit } from "node:process";
import { create, globals } from "webgpu";
import { ring } from "./ring.mjs";

Object.assign(globalThis, globals);
const gpu = create(["enable-dawn-features=disable_symbol_renaming,use_user_defined_labels_in_backend"]);
console.log(await ring(gpu, readFileSync(argv[2], "utf8")));
// Node would go on running for as long as Dawn's instance lives.
exit(0);
