"use strict";
// The page's data, and small helpers. Text only ever enters the page as text nodes.

/**
 * @typedef {{file?: string, line?: number, instruction?: string}} Place
 * @typedef {Place & {name: string, memory: string, operation: string, requests: number,
 *   sectors_per_request?: number, ideal_sectors_per_request?: number,
 *   bank_conflict_ways?: number, atomic_contention?: number}} Access
 * @typedef {Place & {seconds: number, lane_utilization: number, active_subgroups: number,
 *   skipped_subgroups: number, accesses: Access[],
 *   branches: {executions: number, divergent: number, becomes_select: boolean}[],
 *   barriers: {wait_seconds: number, wait_share: number}[]}} Line
 * @typedef {{name: string, now: number, points: number[][]}} Curve
 * @typedef {{shader: string, seconds: number, workgroup_size: number[], subgroup_size: number,
 *   invocations: number, registers: number, registers_source: string, shared_bytes: number,
 *   occupancy: number, workgroups: number, workgroups_run: number, sampled: boolean,
 *   lane_utilization: number, bottleneck: string, bound_by: string, residency: string,
 *   resident_workgroups: number, cliff: string?, bounds: {name: string, seconds: number}[],
 *   lines: Line[], files: string[][], remarks: string[][], example_lanes: string[],
 *   curves: Curve[]}} Shader
 * @typedef {{kind: string, step: string, queue?: string, start_seconds: number, end_seconds: number}} Activity
 * @typedef {{column_seconds: number, rows: number[][], spans: number[][]?}} Picture
 * @typedef {Place & {message: string, help: string, saving_seconds: number, replayed: boolean}} Advice
 * @typedef {{model: string, predicted_seconds: number, host_wait_seconds: number,
 *   device_idle_seconds: number, advice: Advice[], timeline: Activity[], shaders: Shader[],
 *   dispatches: number[], picture: Picture?}} Profile
 * @typedef {{status: string, remarks: string[], failed_expectations: string[],
 *   findings: {kind: string, severity: string, message: string, sites: Place[]}[],
 *   incomplete: {message: string}[], defaulted: {name: string, value: string}[],
 *   never_ran: (Place & {what: string})[]}} Outcome
 * @typedef {Node | string | null | false} Child
 */

/**
 * @type {{title: string, checked: boolean, report: Outcome, findings: string[], resources: Resource[],
 *   profile: Profile?, against: Comparison?}}
 */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null && child !== false));
  return node;
}

/** @param {string} id @param {string} heading @param {Child[]} children */
function section(id, heading, ...children) {
  const node = element("section", id, element("h2", "", heading), ...children);
  node.id = id;
  return node;
}

/**
 * Scrolls a listing, and not the page, to one of its rows, once both are in the document.
 * @param {HTMLElement} listing
 * @param {HTMLElement} row
 */
function scrollWithin(listing, row) {
  queueMicrotask(() => {
    const offset = row.getBoundingClientRect().top - listing.getBoundingClientRect().top;
    listing.scrollTop += offset - listing.clientHeight / 3;
  });
}

/** Text in which code stands between backticks. @param {string} text */
function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? element("code", "", part) : part));
}

/** @param {string} name */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function seriesColours() {
  const colours = themeColour("series").split(" ");
  return (/** @type {number} */ index) => colours[index % colours.length];
}

/** @param {number} seconds @param {number} digits */
function time(seconds, digits = 3) {
  if (seconds === 0) return "0";
  const step = Math.max(0, Math.min(3, Math.floor(Math.log10(seconds) / 3) + 3));
  const value = Number((seconds * 1000 ** (3 - step)).toPrecision(digits));
  return `${value} ${["ns", "µs", "ms", "s"][step]}`;
}

/** @param {number} share */
function percent(share) {
  return `${Math.round(share * 100)}%`;
}

/** @param {number} value */
function figure(value) {
  return value.toLocaleString("en", { maximumFractionDigits: 1 });
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {Place} place */
function placeName(place) {
  return place.line ? `${place.file}:${place.line}` : `${place.file}: ${place.instruction}`;
}

/** @param {Place} a @param {Place} b */
function samePlace(a, b) {
  return a.file === b.file && a.line === b.line && a.instruction === b.instruction;
}
