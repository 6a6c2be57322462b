// Reads the plan that page.c wrote, and derives what the charts show.
/* exported plan, buffers, pieces, liveBytes, timeWord, whole, formatBytes, formatCount, liveAt */
"use strict";

const plan = JSON.parse(document.getElementById("plan").textContent);
const timeWord = plan.model ? "step" : "time";

const buffers = plan.buffers.map(([name, storage, offset, bytes, begin, end, isAtPeak, ...gaps]) =>
  ({name, storage, offset, bytes, begin, end, isAtPeak, gaps, tensors: []}));

// A virtual tensor is listed in its group's scratch.
function listTensors(model) {
  const scratches = new Map(buffers.filter(buffer => buffer.storage === "scratch")
    .map(buffer => [model.steps[buffer.begin].group, buffer]));
  for (const tensor of model.tensors) {
    tensor.form = `${tensor.type} ${tensor.shape.join("x") || "scalar"}`;
    const buffer = tensor.storage === "virtual" ? scratches.get(tensor.group) : buffers[tensor.buffer];
    if (buffer) {
      buffer.tensors.push(tensor);
    }
  }
}
if (plan.model) {
  listTensors(plan.model);
}

// The rectangles that buffers hold: one each, unless it has gaps.
function cutIntoPieces() {
  const result = [];
  const add = (buffer, begin, end, low, high) => {
    if (begin < end && low < high) {
      result.push({buffer, begin, end, low: buffer.offset + low, high: buffer.offset + high});
    }
  };
  for (const buffer of buffers) {
    let time = buffer.begin;
    for (const [begin, end, low, high] of buffer.gaps) {
      add(buffer, time, begin, 0, buffer.bytes);
      add(buffer, begin, end, low, high);
      time = end;
    }
    add(buffer, time, buffer.end, 0, buffer.bytes);
  }
  return result;
}
const pieces = cutIntoPieces();

// Counts the bytes under a changing set of ranges, whose ends are among the sorted `edges`.
class Coverage {
  constructor(edges) {
    this.edges = edges;
    this.depths = new Int32Array(4 * edges.length);
    this.covered = new Float64Array(4 * edges.length);
  }

  change(piece, amount, node = 1, first = 0, last = this.edges.length - 1) {
    const low = this.edges[first];
    const high = this.edges[last];
    if (piece.high <= low || high <= piece.low) {
      return;
    }
    if (piece.low <= low && high <= piece.high) {
      this.depths[node] += amount;
    } else {
      const middle = (first + last) >> 1;
      this.change(piece, amount, 2 * node, first, middle);
      this.change(piece, amount, 2 * node + 1, middle, last);
    }
    const below = last - first > 1 ? this.covered[2 * node] + this.covered[2 * node + 1] : 0;
    this.covered[node] = this.depths[node] > 0 ? high - low : below;
  }
}

// A {time, bytes} for each change. Bytes that live buffers share, as in a union, count once.
function traceLiveBytes() {
  const edges = new Set(pieces.flatMap(piece => [piece.low, piece.high]));
  const coverage = new Coverage(Float64Array.from(edges).sort());
  const events = pieces.flatMap(piece => [[piece.begin, 1, piece], [piece.end, -1, piece]]);
  events.sort((one, other) => one[0] - other[0]);
  const points = [];
  events.forEach(([time, amount, piece], index) => {
    coverage.change(piece, amount);
    if (index + 1 === events.length || events[index + 1][0] !== time) {
      points.push({time, bytes: coverage.covered[1]});
    }
  });
  return points;
}
const liveBytes = traceLiveBytes();

function liveAt(time) {
  const next = liveBytes.findIndex(point => point.time > time);
  return next > 0 ? liveBytes[next - 1].bytes : 0;
}

function wholeView() {
  const hasTimes = !plan.model && liveBytes.length > 0;
  const steps = plan.model ? plan.model.steps.length : 0;
  return {
    begin: hasTimes ? liveBytes[0].time : 0,
    end: hasTimes ? liveBytes[liveBytes.length - 1].time : Math.max(steps, 1),
    low: 0,
    high: Math.max(plan.arena, 1) * 1.04,
  };
}
const whole = wholeView();

function formatCount(count) {
  return count.toLocaleString("en-US");
}

function formatBytes(bytes, digits = 3) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  const value = bytes / 1024 ** power;
  return `${Number(value.toPrecision(value >= 1000 ? digits + 1 : digits))} ${units[power]}`;
}
