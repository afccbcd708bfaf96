// The packaged extension in code-server, under headless Chromium. Screenshots go to target/ci.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { test, type TestContext } from "node:test";
import { chromium, type FrameLocator, type Locator, type Page } from "playwright-core";
import { folderWith, read, repository, WARPSCOPE } from "./support";

const SETTINGS = {
  "warpscope.path": WARPSCOPE,
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
  "breadcrumbs.enabled": false,
  "debug.toolBarLocation": "docked",
  "files.autoSave": "off",
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
};

/** Installs the extension in a new code-server, and returns that server's address. */
async function serve(home: string, stops: (() => Promise<unknown>)[]): Promise<string> {
  // A server takes the program's path from the machine's settings.
  for (const level of ["User", "Machine"]) {
    mkdirSync(path.join(home, level));
    writeFileSync(path.join(home, level, "settings.json"), JSON.stringify(SETTINGS));
  }
  // With no gallery, it asks nothing of the network.
  const env = {
    ...process.env,
    XDG_CONFIG_HOME: home,
    XDG_DATA_HOME: home,
    EXTENSIONS_GALLERY: "{}",
  };
  const common = ["--user-data-dir", home, "--extensions-dir", path.join(home, "extensions")];
  const vsix = repository("target/warpscope.vsix");
  execFileSync("code-server", [...common, "--install-extension", vsix], { env });
  const flags = ["telemetry", "update-check", "workspace-trust"].map((it) => `--disable-${it}`);
  const args = [...common, ...flags, "--auth", "none", "--bind-addr", "127.0.0.1:0"];
  const server = spawn("code-server", args, {
    env,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const ended = once(server, "exit");
  stops.push(() => (process.kill(-Number(server.pid), "SIGKILL"), ended));
  for await (const line of createInterface(server.stdout)) {
    const address = /listening on (http:\S+)/.exec(line)?.[1];
    if (address) return (server.stdout.resume(), address);
  }
  throw new Error("code-server did not start");
}

async function openWorkbench(t: TestContext, files: Record<string, string>): Promise<Page> {
  // Hooks run in order, and the programs must end before their folders go.
  const stops: (() => Promise<unknown>)[] = [];
  t.after(async () => {
    for (const stop of stops.reverse()) await stop();
  });
  const [home, folder] = [folderWith(t, {}), path.join(folderWith(t, {}), "shaders")];
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(path.join(folder, name), text);
  const address = await serve(home, stops);
  const browser = await chromium.launch({
    executablePath: "/usr/bin/chromium",
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 } });
  stops.push(() => screenshot(page, "last").finally(() => browser.close()));
  page.setDefaultTimeout(60_000);
  await page.goto(`${address}?folder=${encodeURIComponent(folder)}`);
  return page;
}

function panelOf(page: Page): FrameLocator {
  return page.frameLocator("iframe.webview").frameLocator("#active-frame");
}

async function screenshot(page: Page, name: string): Promise<void> {
  await page.screenshot({ path: repository(`target/ci/screenshots/${name}.png`) });
}

async function goToLine(page: Page, line: number, column: number): Promise<void> {
  await page.keyboard.press("Control+g");
  await page.locator(".quick-input-box input").fill(`:${line}:${column}`);
  await page.keyboard.press("Enter");
  await page.locator(".statusbar", { hasText: `Ln ${line}, Col ${column}` }).waitFor();
}

/**
 * Presses keys at the race until a widget shows. VS Code drops a request if its own, which follows a
 * move of the cursor or a new finding, comes later.
 */
async function open(page: Page, keys: string[], widget: Locator): Promise<void> {
  for (let tries = 0; tries < 12 && !(await widget.isVisible()); tries++) {
    await goToLine(page, 16, 10);
    for (const key of keys) await page.keyboard.press(key);
    await widget.waitFor({ timeout: 5000 }).catch(() => page.keyboard.press("Escape"));
  }
  await widget.waitFor();
}

async function pickAction(page: Page, title: string): Promise<void> {
  const menu = page.locator(".action-widget", { hasText: title }).first();
  await open(page, ["Control+."], menu);
  await menu.getByText(title).waitFor();
  await screenshot(page, "actions");
  for (const row of await menu.locator(".monaco-list-row.action").allInnerTexts()) {
    if (row.includes(title)) break;
    await page.keyboard.press("ArrowDown");
  }
  await page.keyboard.press("Enter");
}

async function debugTheRace(page: Page): Promise<void> {
  await pickAction(page, "Debug this `race` at its witness");
  await page.locator(".exception-widget", { hasText: "sums[" }).waitFor();
  await panelOf(page).getByText("invocation (0, 0, 0) is chosen").waitFor();
  await screenshot(page, "witness");
  await page.keyboard.press("Shift+F5");
  await page.locator(".exception-widget").waitFor({ state: "detached" });
}

async function seeTheRace(page: Page): Promise<void> {
  await page.locator(".squiggly-error").waitFor();
  const hasText = /is written while another.*conflict-free/s;
  await open(page, ["Control+k", "Control+i"], page.locator(".monaco-hover", { hasText }));
  await screenshot(page, "race");
  await page.keyboard.press("Escape");
}

async function fixTheRace(page: Page): Promise<void> {
  await pickAction(page, "Insert `barrier();` after line 15");
  await page.locator(".squiggly-error").waitFor({ state: "detached" });
}

async function debugIt(page: Page): Promise<void> {
  const frame = (line: number) =>
    page.locator(".debug-call-stack .line-number", { hasText: `${line}:` }).waitFor();
  const variable = (name: string, value: string) =>
    page.locator(`.debug-variables [aria-label="${name}, value ${value}"]`).waitFor();
  const panel = panelOf(page);

  await goToLine(page, 17, 9);
  await page.keyboard.press("F9");
  await page.keyboard.press("F5");
  await frame(17);
  await variable("t", "0");
  await panel.getByText("64 active").waitFor();

  await panel.locator(".lane").nth(37).click();
  await variable("t", "37");
  await variable("before", "36");
  await panel.locator("#expression").fill("sums[t]");
  await panel.locator("#expression").press("Enter");
  await panel.locator(".lane.scaled").nth(63).waitFor();
  await page.locator(".debug-toolbar, .title-actions").getByLabel("Step Over").click();
  await frame(18);
  await panel.locator("[aria-pressed=true]", { hasText: /^73$/ }).waitFor();
  await page.mouse.move(1300, 450);
  await page.getByText("Step Over (F10)").waitFor({ state: "hidden" });
  await screenshot(page, "debugger");

  await page.getByLabel("Step Back").click();
  await frame(17);
  await panel.locator("[aria-pressed=true]", { hasText: /^37$/ }).waitFor();
  await screenshot(page, "back");

  await panel.locator("#workgroup").fill("2");
  await panel.locator("#workgroup").press("Enter");
  await panel.getByText("invocation (165, 0, 0) is chosen").waitFor();
  await page.getByLabel("Run to the Next Barrier").click();
  await frame(12);
  await panel.locator("[aria-pressed=true]", { hasText: /^165$/ }).waitFor();
}

test("a race is underlined and fixed, and the shader is debugged with no launch file", async (t) => {
  const job = `shaders.sum = { path = "prefix-sum.comp" }
    buffers.values = { type = "u32", count = 256, fill = "iota" }
    steps = [{ dispatch = "sum", groups = 4 }]`;
  const shader = read("examples/prefix-sum.comp");
  const page = await openWorkbench(t, { "prefix-sum.comp": shader, "job.toml": job });
  await page.getByRole("treeitem", { name: "prefix-sum.comp" }).dblclick();
  await seeTheRace(page);
  await debugTheRace(page);
  await fixTheRace(page);
  await debugIt(page);
});
