// The timeline: the host, each queue, every multiprocessor, and one multiprocessor's workgroups.
// It is one canvas, so its cost does not grow with the number of workgroups.

/**
 * @typedef {{start: number, end: number, series: number, label: string, track: number}} Bar
 *   A `series` below 0 is drawn in grey.
 * @typedef {{name: string, top: number, height: number, pitch: number, bars: Bar[]}} Band
 */

const GUTTER = 112;
const AXIS_HEIGHT = 22;
const BAND_GAP = 8;
const MOST_QUEUE_TRACKS = 6;
/** Marks the band of the multiprocessors, which has no bars. @type {Bar[]} */
const GRID = [];

/** Puts each bar on the first free track, and gives the number of tracks.
 * @param {Bar[]} bars @param {number} most */
function assignTracks(bars, most) {
  /** @type {number[]} */
  const free = [];
  for (const bar of bars.sort((a, b) => a.start - b.start)) {
    const track = free.findIndex((end) => end <= bar.start);
    bar.track = track >= 0 ? track : Math.min(free.length, most - 1);
    free[bar.track] = bar.end;
  }
  return Math.max(1, free.length);
}

class Timeline {
  /** @param {Profile} profile @param {Picture} picture */
  constructor(profile, picture) {
    this.profile = profile;
    this.picture = picture;
    this.whole = profile.timeline.reduce((end, item) => Math.max(end, item.end_seconds), 1e-9);
    this.start = 0;
    this.end = this.whole;
    this.plotWidth = 1;
    this.chosen = 0;
    /** Where a drag began and is now. @type {number[]?} */
    this.drag = null;
    /** @type {Band[]} */
    this.bands = [];
    this.canvas = element("canvas", "");
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", "When each command and workgroup runs");
    this.hint = `Drag to zoom, and double-click to see it all. A stronger colour is a fuller multiprocessor${
      picture.spans ? "; click one for its workgroups." : ". There are too many workgroups to draw each."
    }`;
    this.readout = element("p", "readout small faint", this.hint);
    this.arrange();
    this.listen();
    new ResizeObserver(() => this.draw()).observe(this.readout);
  }

  /** @returns {Bar[]} */
  activityBars() {
    let dispatch = 0;
    return this.profile.timeline.map(({ kind, step, start_seconds: start, end_seconds: end }) => {
      const series = kind === "dispatch" ? this.profile.dispatches[dispatch++] : -1;
      const label = kind === "dispatch" ? step : `${kind.replace(/^(host|queue)-/, "")}: ${step}`;
      return { start, end, series, label: label.replaceAll("`", ""), track: 0 };
    });
  }

  /** @returns {Bar[]} */
  workgroupBars() {
    const spans = (this.picture.spans ?? []).filter((span) => span[1] === this.chosen);
    return spans.map(([dispatch, , first, count, start, end]) => {
      const label = `workgroup ${first}${count > 1 ? ` and ${count - 1} more` : ""}`;
      const series = this.profile.dispatches[dispatch];
      return { start: start * 1e-9, end: end * 1e-9, series, label, track: 0 };
    });
  }

  arrange() {
    let top = AXIS_HEIGHT;
    this.bands = [];
    /** @param {string} name @param {Bar[]} bars @param {number} tracks @param {number} pitch */
    const add = (name, bars, tracks, pitch) => {
      this.bands.push({ name, bars, top, pitch, height: tracks * pitch });
      top += tracks * pitch + BAND_GAP;
    };
    const bars = this.activityBars();
    const onHost = this.profile.timeline.map((activity) => activity.kind.startsWith("host"));
    if (onHost.includes(true)) add("host", bars.filter((_, index) => onHost[index]), 1, 20);
    const queueOf = this.profile.timeline.map(({ queue }, index) => (onHost[index] ? null : (queue ?? "queue")));
    for (const name of new Set(queueOf)) {
      const own = bars.filter((_, index) => queueOf[index] === name);
      if (name !== null) add(name, own, assignTracks(own, MOST_QUEUE_TRACKS), 20);
    }
    const rows = this.picture.rows.length;
    add("multiprocessors", GRID, rows, Math.max(1, Math.min(12, Math.floor(200 / rows))));
    if (this.picture.spans) {
      const workgroups = this.workgroupBars();
      const tracks = assignTracks(workgroups, Infinity);
      add(`on number ${this.chosen}`, workgroups, tracks, Math.max(4, Math.min(16, Math.floor(88 / tracks))));
    }
    this.canvas.style.height = `${top}px`;
  }

  /** @param {number} seconds */
  x(seconds) {
    return GUTTER + ((seconds - this.start) / (this.end - this.start)) * this.plotWidth;
  }

  /** @param {number} x */
  secondsAt(x) {
    const share = Math.max(0, Math.min(1, (x - GUTTER) / this.plotWidth));
    return this.start + share * (this.end - this.start);
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.plotWidth = Math.max(1, width - GUTTER);
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    if (!pen) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    for (const band of this.bands) {
      pen.fillStyle = themeColour("faint");
      pen.fillText(band.name, 0, band.top + Math.min(10, band.height / 2), GUTTER - 6);
      pen.fillStyle = themeColour("well");
      pen.fillRect(GUTTER, band.top, this.plotWidth, band.height);
    }
    pen.rect(GUTTER, 0, this.plotWidth, height);
    pen.clip();
    this.drawAxis(pen, height);
    for (const band of this.bands) {
      if (band.bars === GRID) this.drawGrid(pen, band);
      else this.drawBars(pen, band);
    }
    if (this.drag) {
      pen.globalAlpha = 0.25;
      pen.fillStyle = themeColour("accent");
      pen.fillRect(this.drag[0], 0, this.drag[1] - this.drag[0], height);
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} height */
  drawAxis(pen, height) {
    const least = ((this.end - this.start) * 90) / this.plotWidth;
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
    for (let tick = Math.ceil(this.start / step); tick * step < this.end; tick++) {
      const [x, label] = [Math.round(this.x(tick * step)), time(tick * step, 9)];
      pen.fillStyle = themeColour("rule");
      pen.fillRect(x, 2, 1, height - BAND_GAP - 2);
      pen.fillStyle = themeColour("faint");
      if (x + 4 + pen.measureText(label).width < this.x(this.end)) pen.fillText(label, x + 4, 10);
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {Band} band */
  drawBars(pen, band) {
    const [colour, grey, ink] = [seriesColours(), themeColour("faint"), themeColour("card")];
    /** Up to where each track is painted: bars inside that pixel add nothing. @type {number[]} */
    const painted = [];
    for (const bar of band.bars) {
      const left = Math.max(GUTTER, this.x(bar.start));
      const right = this.x(Math.min(bar.end, this.end));
      if (right < left || right < painted[bar.track]) continue;
      const [top, width] = [band.top + bar.track * band.pitch, Math.max(1, right - left - 1)];
      painted[bar.track] = left + width;
      pen.fillStyle = bar.series < 0 ? grey : colour(bar.series);
      pen.fillRect(left, top, width, band.pitch - 1);
      if (band.pitch >= 14 && pen.measureText(bar.label).width + 8 < width) {
        pen.fillStyle = ink;
        pen.fillText(bar.label, left + 4, top + band.pitch / 2);
      }
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {Band} band */
  drawGrid(pen, band) {
    const colour = seriesColours();
    const edge = (/** @type {number} */ column) => Math.round(this.x(column * this.picture.column_seconds));
    this.picture.rows.forEach((runs, row) => {
      for (let at = 0, column = 0; at < runs.length; column += runs[at], at += 3) {
        if (runs[at + 1] === 0) continue;
        const left = edge(column);
        pen.globalAlpha = 0.25 + 0.0075 * runs[at + 1];
        pen.fillStyle = colour(this.profile.dispatches[runs[at + 2]]);
        pen.fillRect(left, band.top + row * band.pitch, edge(column + runs[at]) - left, band.pitch);
      }
    });
    pen.globalAlpha = 1;
  }

  /** The band under the pointer, and the track in it. @param {MouseEvent} event */
  find({ offsetY: y }) {
    const band = this.bands.find(({ top, height }) => y >= top && y < top + height);
    return band && { band, track: Math.floor((y - band.top) / band.pitch) };
  }

  /** @param {MouseEvent} event */
  describe(event) {
    const [found, now] = [this.find(event), this.secondsAt(event.offsetX)];
    if (!found) return this.hint;
    if (found.band.bars === GRID) {
      const runs = this.picture.rows[found.track];
      let [at, column] = [0, now / this.picture.column_seconds];
      for (; at < runs.length && column >= runs[at]; at += 3) column -= runs[at];
      return `multiprocessor ${found.track} at ${time(now)}: about ${runs[at + 1] ?? 0}% occupancy`;
    }
    const slack = (this.end - this.start) / this.plotWidth;
    const bar = found.band.bars.find(
      ({ track, start, end }) => track === found.track && start - slack <= now && now <= end + slack,
    );
    if (!bar) return `idle at ${time(now)}`;
    return `${bar.label}: ${time(bar.start, 5)} to ${time(bar.end, 5)} (${time(bar.end - bar.start)})`;
  }

  /** A drag zooms, and a click chooses a multiprocessor. @param {MouseEvent} event */
  release(event) {
    const [left, right] = (this.drag ?? [0, 0]).sort((a, b) => a - b);
    const [start, end, found] = [this.secondsAt(left), this.secondsAt(right), this.find(event)];
    if (right - left > 4 && end - start > 1e-9) {
      [this.start, this.end] = [start, end];
    } else if (found?.band.bars === GRID) {
      this.chosen = found.track;
      this.arrange();
    }
    this.drag = null;
    this.draw();
  }

  listen() {
    this.canvas.addEventListener("pointerdown", (event) => {
      this.drag = [event.offsetX, event.offsetX];
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      this.readout.textContent = this.describe(event);
      if (!this.drag) return;
      this.drag[1] = event.offsetX;
      this.draw();
    });
    this.canvas.addEventListener("pointerup", (event) => this.release(event));
    this.canvas.addEventListener("pointerleave", () => (this.readout.textContent = this.hint));
    this.canvas.addEventListener("dblclick", () => {
      [this.start, this.end] = [0, this.whole];
      this.draw();
    });
  }
}
