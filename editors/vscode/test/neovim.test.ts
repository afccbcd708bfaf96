// The language server under Neovim's own client, set up by the manual's lines.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as path from "node:path";
import { test } from "node:test";
import { folderWith, read, WARPSCOPE } from "./support";

test("Neovim shows a race, applies its fix and gets hints", (t) => {
  const setup = /```lua\n(.*?)```/s.exec(read("docs/editors.md"))?.[1] ?? "";
  const cwd = folderWith(t, { "init.lua": setup, "sum.comp": read("examples/prefix-sum.comp") });
  const PATH = path.dirname(WARPSCOPE) + path.delimiter + process.env.PATH;
  const env = { ...process.env, PATH, XDG_STATE_HOME: cwd };
  const args = ["--clean", "--headless", "-u", "init.lua", "-l", path.resolve("test/neovim.lua")];
  const seen = JSON.parse(execFileSync("nvim", args, { cwd, env, encoding: "utf8" }));
  assert.deepEqual(seen.errors, [{ code: "race", line: 16 }]);
  assert.equal(seen.inserted, "        barrier();");
  assert.match(seen.hint, /^100% lanes, .* of time/);
});
