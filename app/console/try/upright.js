// Browsers turn a JPEG or PNG upright by its EXIF tag, but not every one a WebP. The service always does.
const ORIENTATION_TAG = 0x0112;
const RIFF_HEADER_BYTES = 12;
// For each EXIF orientation, the canvas transform's a, b, c and d.
const TURNS = {
  2: [-1, 0, 0, 1],
  3: [-1, 0, 0, -1],
  4: [1, 0, 0, -1],
  5: [0, 1, 1, 0],
  6: [0, 1, -1, 0],
  7: [0, -1, -1, 0],
  8: [0, -1, 1, 0],
};

const letters = (bytes, at) => String.fromCharCode(...bytes.subarray(at, at + 4));

/** The WebP's orientation. Its tag is reset in `bytes`, so that no browser applies it a second time. */
function takeOrientation(bytes) {
  const data = new DataView(bytes.buffer);
  let chunk = RIFF_HEADER_BYTES;
  while (letters(bytes, chunk) !== "EXIF") chunk += 8 + 2 * Math.ceil(data.getUint32(chunk + 4, true) / 2);
  const tiff = chunk + (letters(bytes, chunk + 8) === "Exif" ? 14 : 8);
  const little = letters(bytes, tiff).startsWith("II");
  const directory = tiff + data.getUint32(tiff + 4, little);
  for (let index = 0; index < data.getUint16(directory, little); index++) {
    const entry = directory + 2 + 12 * index;
    if (data.getUint16(entry, little) !== ORIENTATION_TAG) continue;
    const orientation = data.getUint16(entry + 8, little);
    data.setUint16(entry + 8, 1, little);
    return orientation;
  }
}

async function turned(bytes, [a, b, c, d]) {
  const bitmap = await createImageBitmap(new Blob([bytes]));
  const [width, height] = a ? [bitmap.width, bitmap.height] : [bitmap.height, bitmap.width];
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.setTransform(a, b, c, d, a + c < 0 ? width : 0, b + d < 0 ? height : 0);
  context.drawImage(bitmap, 0, 0);
  return context.canvas.convertToBlob({ type: "image/jpeg" });
}

/** A file that the browser shows the way up that boxes refer to. */
export async function upright(blob) {
  try {
    if ((await blob.slice(8, RIFF_HEADER_BYTES).text()) !== "WEBP") return blob;
    const bytes = new Uint8Array(await blob.arrayBuffer());
    const turn = TURNS[takeOrientation(bytes)];
    return turn ? await turned(bytes, turn) : blob;
  } catch {
    return blob; // it has no EXIF chunk, or it is broken, which the service will say
  }
}
