// The debug adapter under VS Code's client for tests.

import assert from "node:assert/strict";
import * as path from "node:path";
import { test, type TestContext } from "node:test";
import { DebugClient } from "@vscode/debugadapter-testsupport";
import type { DebugProtocol } from "@vscode/debugprotocol";
import type { Workgroup } from "../src/protocol";
import { folderWith, WARPSCOPE } from "./support";

const SHADER = `#version 450
layout(local_size_x = 8) in;
layout(std430, binding = 0) buffer Data { float data[]; };
shared float tile[8];
float square(float x) {
    float y = x * x;
    return y;
}
void main() {
    uint t = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    float mine = data[i];
    if (t < 3)
        mine = square(mine);
    tile[t] = mine;
    barrier();
    data[i] = sqrt(tile[7 - t] - 1.0);
}`;

const ARGS = ["--groups", "4", "--buffer", "data=iota:10000"];
const THREAD = { threadId: 1 };

class Client extends DebugClient {
  readonly input: string;

  constructor(t: TestContext, files: Record<string, string>) {
    super(WARPSCOPE, "dap", "warpscope");
    this.defaultTimeout = 60_000;
    this.input = path.join(folderWith(t, files), Object.keys(files)[0] ?? "");
    t.after(() => this.stop());
  }

  static async started(t: TestContext, files: Record<string, string> = { "a.comp": SHADER }) {
    const client = new Client(t, files);
    await client.start();
    return client;
  }

  /** Launches, and stays at the first statement. */
  async enter(launch: object = {}): Promise<void> {
    const [stop] = await Promise.all([
      this.waitForEvent("stopped"),
      this.configurationSequence(),
      this.launch({ input: this.input, args: ARGS, ...launch }),
    ]);
    assert.equal(stop.body.reason, "entry");
  }

  /** Sends a request that moves, and gives the stop's reason and the call stack's lines. */
  async go(command: string, args: object = THREAD): Promise<string> {
    const [stop] = await Promise.all([this.waitForEvent("stopped"), this.send(command, args)]);
    const { stackFrames } = (await this.stackTraceRequest(THREAD)).body;
    return `${stop.body.reason} ${stackFrames.map((it) => `${it.name}:${it.line}`).join(" ")}`;
  }

  async value(expression: string, frameId = 1): Promise<string> {
    return (await this.evaluateRequest({ expression, frameId })).body.result;
  }

  async children(variablesReference = 0, page = {}): Promise<DebugProtocol.Variable[]> {
    return (await this.variablesRequest({ variablesReference, ...page })).body.variables;
  }

  async scope(name: string): Promise<DebugProtocol.Variable[]> {
    const { scopes } = (await this.scopesRequest({ frameId: 1 })).body;
    return this.children(scopes.find((scope) => scope.name === name)?.variablesReference);
  }

  async breakAt(...breakpoints: DebugProtocol.SourceBreakpoint[]) {
    const source = { path: this.input };
    return (await this.setBreakpointsRequest({ source, breakpoints })).body.breakpoints;
  }

  async workgroup(expression = ""): Promise<Workgroup> {
    return (await this.customRequest("workgroup", { expression })).body.workgroup;
  }
}

test("a breakpoint stops the launched invocation, with its locals", async (t) => {
  const client = await Client.started(t);
  const launch = { input: client.input, args: ARGS, invocation: [21, 0, 0] };
  await client.hitBreakpoint(launch, { path: client.input, line: 14 });
  const locals = (await client.scope("Locals")).map((it) => [it.name, it.type, Number(it.value)]);
  assert.deepEqual(locals.sort(), [
    ["i", "uint", 21],
    ["mine", "float", 21],
    ["t", "uint", 5],
  ]);
  assert.equal((await client.threadsRequest()).body.threads[0]?.name, "invocation (21, 0, 0)");
  await Promise.all([client.waitForEvent("terminated"), client.continueRequest(THREAD)]);
});

test("steps go into, out of and back through a call", async (t) => {
  const client = await Client.started(t);
  await client.enter({ invocation: [10, 0, 0] });
  await client.breakAt({ line: 13 });
  assert.equal(await client.go("continue"), "breakpoint main:13");
  assert.equal(await client.go("stepIn"), "step square:6 main:13");
  assert.equal(await client.go("next"), "step square:7 main:13");
  assert.deepEqual([Number(await client.value("y")), await client.value("t", 2)], [100, "2"]);
  assert.match(await client.go("stepOut"), /^step main:1[34]$/);
  assert.equal(await client.go("nextBarrier"), "step main:15");
  assert.equal(Number(await client.value("tile[2]")), 100);
  assert.equal(await client.go("stepBack"), "step main:14");
  assert.notEqual(Number(await client.value("tile[2]")), 100);
  assert.equal(await client.go("reverseContinue"), "breakpoint main:13");
  assert.equal(Number(await client.value("mine")), 10);
});

test("conditions, watchpoints and the first NaN choose the invocation", async (t) => {
  const client = await Client.started(t);
  await client.enter();
  await client.setExceptionBreakpointsRequest({ filters: ["nan"] });
  assert.equal(await client.go("continue"), "exception main:16");
  assert.equal(await client.value("i"), "7");
  await client.setExceptionBreakpointsRequest({ filters: [] });

  const set = await client.breakAt({ line: 14, condition: "i == 12" }, { line: 900 });
  assert.deepEqual(
    set.map((it) => it.verified),
    [true, false],
  );
  assert.equal(await client.go("continue"), "breakpoint main:14");
  assert.equal(await client.value("t"), "4");

  const { dataId } = (await client.dataBreakpointInfoRequest({ name: "data[i + 17]" })).body;
  await client.setDataBreakpointsRequest({ breakpoints: [{ dataId: dataId ?? "" }] });
  assert.equal(await client.go("continue"), "data breakpoint main:16");
  assert.equal(await client.value("i"), "29");
  assert.equal((await client.dataBreakpointInfoRequest({ name: "mine" })).body.dataId, null);
});

test("a long buffer comes in pages", async (t) => {
  const client = await Client.started(t);
  await client.enter();
  const data = (await client.evaluateRequest({ expression: "data" })).body;
  assert.equal(data.indexedVariables, 10000);
  const page = { filter: "indexed", start: 9998, count: 5 };
  const last = await client.children(data.variablesReference, page);
  assert.deepEqual(
    last.map((it) => Number(it.value)),
    [9998, 9999],
  );
  const named = { variablesReference: data.variablesReference, name: last[0]?.name ?? "" };
  assert.equal((await client.dataBreakpointInfoRequest(named)).body.dataId, "data[9998]");
  assert.match((await client.children(data.variablesReference)).at(-1)?.value ?? "", /^5904 more/);
});

test("the workgroup shows its lanes, and a request or the console switches to one", async (t) => {
  const client = await Client.started(t);
  await client.enter();
  await client.breakAt({ line: 13 });
  await client.go("continue");
  const { lanes, chosen } = await client.workgroup("mine * 2.0");
  assert.deepEqual(
    lanes.map((lane) => lane.number),
    [0, 2, 4, 6, 8, 10, 12, 14],
  );
  assert.equal(lanes.map((lane) => lane.state[0]).join(""), "aaaiiiii");
  assert.equal(chosen, 0);
  assert.match((await client.workgroup("nothing")).error ?? "", /nothing/);
  assert.equal(await client.go("choose", { invocation: [2, 0, 0] }), "step main:13");
  assert.equal(await client.value("t"), "2");
  await client.go("evaluate", { expression: "invocation 25,0,0", context: "repl" });
  assert.deepEqual((await client.workgroup()).id, [3, 0, 0]);
});

test("a run that does not end can be paused", async (t) => {
  const endless = SHADER.replace("barrier();", "while (mine >= 0.0) mine += 1.0 + float(t++);");
  const client = await Client.started(t, { "a.comp": endless });
  await client.enter({ args: [...ARGS, "--budget", "1e15"] });
  await client.continueRequest(THREAD);
  assert.equal((await client.threadsRequest()).body.threads.length, 1);
  assert.match(await client.go("pause"), /^pause main:/);
});

test("the job beside a shader is used on request, and the end can be left backwards", async (t) => {
  const job = `shaders.a = { path = "a.comp" }
    buffers.data = { type = "f32", count = 8, fill = 5 }
    steps = [{ dispatch = "a", groups = 1 }]`;
  const client = await Client.started(t, { "a.comp": SHADER, "job.toml": job });
  await client.enter({ args: [], findInputs: true, stopAtEnd: true });
  await client.go("continue");
  assert.equal(Number(await client.value("data[0]")), 2);
  await client.breakAt({ line: 16 });
  assert.equal(await client.go("reverseContinue"), "breakpoint main:16");
  assert.equal(Number(await client.value("data[0]")), 5);
});

test("a bare shader gets the entry point at the cursor, and inputs that reach its code", async (t) => {
  const client = await Client.started(t, {
    "a.wgsl": `@group(0) @binding(0) var<storage, read_write> data: array<u32>;
      @group(0) @binding(1) var<uniform> count: u32;
      @compute @workgroup_size(1) fn first() { data[0] = 1u; }
      @compute @workgroup_size(4) fn second(@builtin(global_invocation_id) id: vec3u) {
        if id.x >= count { return; }
        data[id.x] = 2u;
      }`,
  });
  const launch = { input: client.input, findInputs: true, line: 5 };
  await client.hitBreakpoint(launch, { path: client.input, line: 6 });
  assert.ok(Number(await client.value("count")) > 0);
});

test("wrong requests fail with their causes, and the adapter goes on", async (t) => {
  const client = await Client.started(t, { "a.comp": SHADER, "b.comp": SHADER + "}" });
  const { input } = client;
  await assert.rejects(client.stackTraceRequest(THREAD), /needs a `launch` first/);
  await assert.rejects(client.launch({}), /missing field `input`/);
  await assert.rejects(client.launch({ input: "none.comp" }), /none\.comp/);
  await assert.rejects(client.launch({ input: input.replace("a.comp", "b.comp") }), /b\.comp:17/);
  await assert.rejects(client.launch({ input, args: ["--grups"] }), /--grups/);
  await client.enter();
  await assert.rejects(client.value("nothing"), /nothing/);
  await assert.rejects(client.children(999), /before the last step/);
  await assert.rejects(client.customRequest("choose", { invocation: [99, 0, 0] }), /99/);
  assert.equal(await client.go("next"), "step main:11");
});

test("a client may configure before it launches, and step until the end", async (t) => {
  const client = await Client.started(t);
  await Promise.all([client.waitForEvent("initialized"), client.initializeRequest()]);
  const [pending] = await client.breakAt({ line: 16 });
  await client.configurationDoneRequest();
  const args = [...ARGS, "--format", "json", "--html", "unused.html"];
  const [bound, stop] = await Promise.all([
    client.waitForEvent("breakpoint"),
    client.waitForEvent("stopped"),
    client.send("launch", { input: client.input, args, invocation: null }),
  ]);
  assert.deepEqual(bound.body.breakpoint, { id: pending?.id, line: 16, verified: true });
  assert.deepEqual(stop.body.hitBreakpointIds, [pending?.id]);
  await assert.rejects(client.scopesRequest({ frameId: 99 }), /no frame 99/);
  assert.equal(await client.go("next"), "step main:16");
  await Promise.all([client.waitForEvent("terminated"), client.nextRequest(THREAD)]);
});

test("a run without debugging passes its breakpoints", async (t) => {
  const client = await Client.started(t);
  const launch = { input: client.input, args: ARGS, noDebug: true };
  await Promise.all([client.waitForEvent("initialized"), client.launch(launch)]);
  await client.breakAt({ line: 14 });
  await Promise.all([client.waitForEvent("terminated"), client.configurationDoneRequest()]);
});
