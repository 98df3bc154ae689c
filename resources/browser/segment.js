// The steps of metaphase.tissue.segment, on planes: {data, width, height}. Its constants arrive in `rules`.

const plane = (width, height, Kind = Float32Array) => ({ data: new Kind(width * height), width, height });
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function mapped(like, valueAt, Kind = Float32Array) {
  const result = plane(like.width, like.height, Kind);
  for (let i = 0; i < result.data.length; i++) result.data[i] = valueAt(i);
  return result;
}

// For each new position along a side, the old positions and their weights: by area to shrink, linear to enlarge.
function taps(from, to) {
  const step = from / to;
  return Array.from({ length: to }, (_, i) => {
    if (step <= 1) {
      const centre = clamp((i + 0.5) * step - 0.5, 0, from - 1), first = Math.floor(centre);
      return [[first, 1 - (centre - first)], [Math.min(first + 1, from - 1), centre - first]];
    }
    const start = i * step, end = Math.min(start + step, from), parts = [];
    for (let j = Math.floor(start); j < end; j++) parts.push([j, (Math.min(j + 1, end) - Math.max(j, start)) / step]);
    return parts;
  });
}

// Applies taps along each row and transposes, so that two calls filter both ways.
function filterRows(source, rowTaps) {
  const result = plane(source.height, rowTaps.length);
  rowTaps.forEach((parts, x) => {
    for (const [at, weight] of parts) {
      for (let y = 0; y < source.height; y++) result.data[x * source.height + y] += weight * source.data[y * source.width + at];
    }
  });
  return result;
}

const resized = (source, { width, height }) =>
  filterRows(filterRows(source, taps(source.width, width)), taps(source.height, height));

function mean3(source) {
  const box = (length) => Array.from({ length }, (_, i) => [-1, 0, 1].map((d) => [clamp(i + d, 0, length - 1), 1 / 3]));
  return filterRows(filterRows(source, box(source.width)), box(source.height));
}

function logOdds(output, channel, at, size, kind) {
  let probability = output[channel * size + at];
  if (kind === "logits") return probability;
  if (kind === "softmax_logits") {
    let total = 0;
    for (let other = at; other < output.length; other += size) total += Math.exp(output[other] - probability);
    probability = 1 / total;
  }
  probability = clamp(probability, 1e-6, 1 - 1e-6);
  return Math.log(probability / (1 - probability));
}

async function probabilities(rgb, run, card, rules) {
  const { width, height } = rgb[0], { mean, std, size_px: fixed, output: kind } = card.network;
  const tile = fixed ?? rules.tile_px, context = card.context_px;
  const channels = card.spoiled === null ? [card.tissue] : [card.tissue, card.spoiled];
  const maps = channels.map(() => plane(width, height));
  const padded = (side) => fixed ?? Math.ceil(Math.max(side, rules.smallest_tile_px) / card.multiple_px) * card.multiple_px;
  const mirrored = (i, side) => Math.min(i % (2 * side), 2 * side - 1 - (i % (2 * side)));
  for (let top = 0; top < Math.max(1, height - 2 * context); top += tile - 2 * context) {
    for (let left = 0; left < Math.max(1, width - 2 * context); left += tile - 2 * context) {
      const rows = Math.min(tile, height - top), columns = Math.min(tile, width - left);
      const tall = padded(rows), wide = padded(columns), input = new Float32Array(3 * tall * wide);
      for (let c = 0, i = 0; c < 3; c++) {
        for (let y = 0; y < tall; y++) {
          for (let x = 0; x < wide; x++) {
            const white = card.padding === "white" && (y >= rows || x >= columns);
            const value = white ? 255 : rgb[c].data[(top + mirrored(y, rows)) * width + left + mirrored(x, columns)];
            input[i++] = (value - mean[c]) / std[c];
          }
        }
      }
      const output = await run(input, [1, 3, tall, wide]);
      channels.forEach((channel, k) => {
        for (let y = top ? context : 0; y < rows; y++) {
          for (let x = left ? context : 0; x < columns; x++) {
            const odds = logOdds(output, channel, y * wide + x, tall * wide, kind);
            maps[k].data[(top + y) * width + left + x] = 1 / (1 + Math.exp(-odds));
          }
        }
      });
    }
  }
  return maps;
}

function refined(probability, coarse, fine, rules) {
  const p = probability.data, g = coarse.data, level = mean3(coarse).data, share = mean3(probability).data;
  const both = mean3(mapped(coarse, (i) => g[i] * p[i])).data, square = mean3(mapped(coarse, (i) => g[i] * g[i])).data;
  const slope = mapped(coarse, (i) => Math.min((both[i] - level[i] * share[i]) / (square[i] - level[i] ** 2 + rules.flat_variance), 0));
  const gain = resized(slope, fine).data, offset = resized(mapped(coarse, (i) => p[i] - slope.data[i] * g[i]), fine).data;
  return mapped(fine, (i) => gain[i] * fine.data[i] + offset[i]);
}

// Spreads `value` by a square's radius: 1 dilates a mask and 0 erodes it.
function spread(mask, value, radius) {
  const alongRows = ({ data, width, height }) => {
    const result = plane(height, width, Uint8Array);
    result.data.fill(1 - value);
    for (let y = 0; y < height; y++) {
      for (let x = 0, done = 0; x < width; x++) {
        if (data[y * width + x] !== value) continue;
        for (done = Math.max(done, x - radius); done <= Math.min(x + radius, width - 1); done++) result.data[done * height + y] = value;
      }
    }
    return result;
  };
  return alongRows(alongRows(mask));
}

function unscanned(rgb, mpp, rules) {
  const { width, height } = rgb[0];
  const areas = rules.fills.map(([low, high, widthUm]) => {
    const radius = Math.max(rules.least_radius_px, Math.floor(Math.min(widthUm / mpp, Math.min(width, height) / 2) / 2));
    const flat = mapped(rgb[0], (i) => rgb.every(({ data }) => data[i] >= low && data[i] <= high), Uint8Array);
    return spread(spread(flat, 0, radius), 1, radius).data;
  });
  return mapped(rgb[0], (i) => areas.some((area) => area[i]), Uint8Array).data;
}

// Flips each connected part of `value` that has fewer than `least` pixels. Tissue connects across corners; glass does not.
function flipSmall({ data, width, height }, value, least) {
  const steps = [[1, 0], [-1, 0], [0, 1], [0, -1], ...(value ? [[1, 1], [1, -1], [-1, 1], [-1, -1]] : [])];
  const seen = new Uint8Array(data.length), part = new Int32Array(data.length);
  for (let start = 0; start < data.length; start++) {
    if (seen[start] || data[start] !== value) continue;
    let count = 1;
    part[0] = start;
    seen[start] = 1;
    for (let next = 0; next < count; next++) {
      const x = part[next] % width, y = (part[next] - x) / width;
      for (const [dx, dy] of steps) {
        const at = (y + dy) * width + x + dx;
        if (x + dx < 0 || x + dx >= width || y + dy < 0 || y + dy >= height || seen[at] || data[at] !== value) continue;
        seen[at] = 1;
        part[count++] = at;
      }
    }
    if (count < least) for (const at of part.subarray(0, count)) data[at] = 1 - value;
  }
}

// `image` is opaque ImageData, and `run` takes one tile with its shape to the network's first output.
async function segment(image, mpp, run, { card, settings, rules }) {
  const rgb = [0, 1, 2].map((c) => mapped(image, (i) => image.data[4 * i + c], Uint8Array));
  let working = settings.mpp ?? card.mpp;
  if (card.finest_mpp) {
    working = Math.min(working, Math.max(card.finest_mpp, (Math.max(image.width, image.height) * mpp) / rules.small_image_px));
  }
  const scale = mpp / Math.max(working, mpp / rules.most_enlargement);
  const [width, height] = [image.width, image.height].map((side) => Math.max(1, Math.floor(side * scale + 0.5)));
  const reduced = rgb.map((channel) => resized(channel, { width, height })).map((p) => mapped(p, (i) => Math.round(p.data[i])));
  const [coarse, marked] = await probabilities(reduced, run, card, rules);
  const fine = (scale < 1 ? refined(coarse, reduced[1], rgb[1], rules) : resized(coarse, image)).data;
  const blank = unscanned(rgb, mpp, rules), pixelMm2 = mpp ** 2 / 1e6;
  const found = mapped(image, (i) => fine[i] > card.threshold && !blank[i], Uint8Array);
  flipSmall(found, 0, Math.min(settings.max_hole_mm2 / pixelMm2, found.data.length / 10));
  flipSmall(found, 1, Math.min(settings.min_fragment_mm2 / pixelMm2, found.data.length * 0.9));
  const tissue = found.data.map((value, i) => value && !blank[i]), marks = marked && resized(marked, image).data;
  return { tissue, spoiled: tissue.map((value, i) => value && marks !== undefined && marks[i] > card.spoiled_threshold) };
}
