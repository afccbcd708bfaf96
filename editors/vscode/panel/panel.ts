// Draws a workgroup as a grid of lanes. Names and values are only ever set as text.

import type { FromPanel, Lane, ToPanel, Triple, Workgroup } from "../src/protocol";

const STATES: Record<Lane["state"], string> = {
  active: "active",
  inactive: "on another path",
  barrier: "at a barrier",
  finished: "finished",
};

/** In characters. */
const [LONGEST_VALUE, LABEL] = [14, 12];
const CHARACTER_PIXELS = 6.7;

const vscode = acquireVsCodeApi();
const byId = (id: string) => document.getElementById(id) as HTMLElement;
const expressionBox = byId("expression") as HTMLInputElement;
const workgroupBox = byId("workgroup") as HTMLInputElement;
let shown: Workgroup | undefined;

function post(message: FromPanel): void {
  vscode.postMessage(message);
}

function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function draw({ workgroup, expression }: ToPanel): void {
  const isSame = JSON.stringify(workgroup) === JSON.stringify(shown);
  shown = workgroup;
  byId("idle").hidden = workgroup !== undefined;
  byId("stopped").hidden = workgroup === undefined;
  if (!workgroup) return;
  const { id, groups, dispatch, lanes, chosen } = workgroup;
  if (!isBeingEdited(expressionBox)) expressionBox.value = expression;
  if (!isBeingEdited(workgroupBox)) workgroupBox.value = id.join(", ");
  byId("summary").textContent =
    `of ${groups.join(" × ")} in dispatch ${dispatch}; ` +
    `invocation (${lanes[chosen]?.globalId.join(", ")}) is chosen`;
  byId("error").textContent = workgroup.error;
  // A stop is announced several times, and new cells would lose a click that has begun.
  if (isSame) return;
  const scale = scaleOf(lanes);
  drawLanes(workgroup, scale);
  byId("legend").replaceChildren(...legend(lanes, scale));
}

function isBeingEdited(box: HTMLInputElement): boolean {
  return document.hasFocus() && document.activeElement === box;
}

/** The lanes with the least and the greatest number. */
type Scale = [Lane, Lane] | undefined;

function scaleOf(lanes: Lane[]): Scale {
  const sorted = lanes.filter((lane) => lane.number !== null);
  sorted.sort((a, b) => Number(a.number) - Number(b.number));
  const [least, greatest] = [sorted[0], sorted.at(-1)];
  return least && greatest && [least, greatest];
}

/** A workgroup with rows keeps them. One of a single row is cut into its subgroups. */
function drawLanes({ lanes, size, subgroupSize, chosen }: Workgroup, scale: Scale): void {
  const grid = byId("lanes");
  const hadFocus = grid.contains(document.activeElement);
  const isRow = size[0] === lanes.length;
  const row = isRow ? Math.min(subgroupSize, lanes.length) : size[0];
  const longest = Math.max(...lanes.map((lane, index) => captionOf(lane, index).length));
  const characters = Math.min(longest, LONGEST_VALUE) + 1.2;
  // A subgroup that does not fit is folded in halves.
  let width = row;
  const fits = () => (width * (characters + 0.3) + LABEL) * CHARACTER_PIXELS <= grid.clientWidth;
  while (isRow && width % 2 === 0 && !fits()) width /= 2;
  const cells = lanes.flatMap((lane, index) => {
    const cell = drawLane(lane, index, Math.floor(index / subgroupSize), scale);
    cell.setAttribute("aria-pressed", String(index === chosen));
    if (index % width !== 0) return [cell];
    const [, y, z] = lane.localId;
    const label = isRow ? `subgroup ${index / row}` : size[2] > 1 ? `y ${y}, z ${z}` : `y ${y}`;
    return [element("span", "row", index % row === 0 ? label : ""), cell];
  });
  grid.style.gridTemplateColumns = `max-content repeat(${width}, ${characters}ch)`;
  grid.replaceChildren(...cells);
  if (hadFocus) grid.querySelector<HTMLElement>("[aria-pressed=true]")?.focus();
}

/** Fractions are rounded, and the tooltip has all their digits. */
function captionOf({ value, number }: Lane, index: number): string {
  const isFraction = number !== null && !Number.isInteger(number);
  return isFraction ? `${Number(number.toPrecision(4))}` : (value ?? `${index}`);
}

function drawLane(lane: Lane, index: number, subgroup: number, scale: Scale): HTMLElement {
  const cell = element("button", `lane ${lane.state}`, captionOf(lane, index));
  cell.title = [
    `invocation (${lane.globalId.join(", ")}), local index ${index}, subgroup ${subgroup}`,
    STATES[lane.state] + (lane.line === null ? "" : `, line ${lane.line}`),
    lane.value ?? "",
  ].join("\n");
  cell.classList.toggle("valued", lane.value !== null);
  if (scale && lane.number !== null) {
    const [least, greatest] = [Number(scale[0].number), Number(scale[1].number)];
    const level = least === greatest ? 0 : (lane.number - least) / (greatest - least);
    cell.classList.add("scaled");
    cell.style.setProperty("--level", `${100 * level}%`);
  }
  cell.addEventListener("click", () => post({ kind: "choose", invocation: lane.globalId }));
  return cell;
}

function legend(lanes: Lane[], scale: Scale): HTMLElement[] {
  const entries = Object.entries(STATES).flatMap(([state, words]) => {
    const count = lanes.filter((lane) => lane.state === state).length;
    return count ? [element("span", "", element("i", state), `${count} ${words}`)] : [];
  });
  const ramp = scale && [`${scale[0].value}`, element("i", "ramp"), `${scale[1].value}`];
  return ramp ? [...entries, element("span", "", ...ramp)] : entries;
}

/** Goes to the same lane of the workgroup that was typed. */
function chooseWorkgroup({ lanes, chosen, size, groups }: Workgroup): void {
  const typed = workgroupBox.value
    .split(/[\s,]+/)
    .filter(Boolean)
    .map(Number);
  const fits = (id: number, axis: number) =>
    Number.isInteger(id) && id >= 0 && id < (groups[axis] ?? 0);
  if (!typed.every(fits)) {
    byId("error").textContent = `Workgroups go up to ${groups.map((n) => n - 1).join(", ")}.`;
    return;
  }
  const global = size.map(
    (n, axis) => (typed[axis] ?? 0) * n + (lanes[chosen]?.localId[axis] ?? 0),
  );
  post({ kind: "choose", invocation: global as Triple });
}

expressionBox.addEventListener("change", () =>
  post({ kind: "show", expression: expressionBox.value.trim() }),
);
workgroupBox.addEventListener("change", () => shown && chooseWorkgroup(shown));
window.addEventListener("message", (event: MessageEvent<ToPanel>) => draw(event.data));
window.addEventListener("resize", () => shown && drawLanes(shown, scaleOf(shown.lanes)));
post({ kind: "ready" });
