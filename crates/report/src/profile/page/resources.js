// Images and two-dimensional buffers, with their faulty texels marked.

/**
 * @typedef {{name: string, size: number[], range: number[], width: number, colours: string,
 *   marks: string, counts: number[]}} Resource
 */

/** By the digit in a resource's `marks`. */
const MARKS = [
  { name: "", colour: "" },
  { name: "not as expected", colour: "#ff8c00" },
  { name: "never stored", colour: "#00c8ff" },
  { name: "NaN or infinite", colour: "#ff00ff" },
];

/** @param {Resource} resource */
function resourceFigure({ name, size, range, width, colours, marks, counts }) {
  const canvas = element("canvas", "");
  [canvas.width, canvas.height] = [width, marks.length / width];
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", `The contents of ${name}`);
  const context = canvas.getContext("2d");
  for (let at = 0; context && at < marks.length; at++) {
    const [x, y, mark] = [at % width, Math.floor(at / width), MARKS[Number(marks[at])].colour];
    // Hatching tells a marked region from one that happens to have that colour.
    const isHatched = marks[at - 1] === marks[at] && marks[at + 1] === marks[at] && (x + y) % 4 === 0;
    context.fillStyle = mark ? (isHatched ? "#000" : mark) : `#${colours.slice(6 * at, 6 * at + 6)}`;
    context.fillRect(x, y, 1, 1);
  }
  const legend = MARKS.map((mark, index) => {
    const swatch = element("span", "swatch");
    swatch.style.background = mark.colour;
    return index > 0 && counts[index] > 0 && element("p", "small", swatch, `${figure(counts[index])} ${mark.name}`);
  });
  const [low, high] = range.map((value) => Number(value.toPrecision(3)));
  const caption = element("figcaption", "", element("code", "", name), ` ${size.join(" × ")}, ${low} to ${high}`);
  return element("figure", "", caption, canvas, ...legend);
}

function resourcesSection() {
  const figures = element("div", "pictures", ...data.resources.map(resourceFigure));
  return data.resources.length > 0 && section("resources", "Resources after the run", figures);
}
