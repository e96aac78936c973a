// Saves a figure as SVG, or as a PNG fine enough to print.
const PNG_SCALE = 4;

async function asPng(address) {
  const image = Object.assign(new Image(), { src: address });
  await image.decode();
  const size = { width: image.width * PNG_SCALE, height: image.height * PNG_SCALE };
  const canvas = Object.assign(document.createElement("canvas"), size);
  canvas.getContext("2d").drawImage(image, 0, 0, size.width, size.height);
  return canvas.toDataURL("image/png");
}

for (const button of document.querySelectorAll("figure button")) {
  button.addEventListener("click", async () => {
    const figure = button.closest("figure");
    const kind = button.textContent.toLowerCase();
    const name = figure.querySelector("h3").textContent.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-");
    const drawing = new XMLSerializer().serializeToString(figure.querySelector("svg"));
    const address = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(drawing)}`;
    const href = kind === "png" ? await asPng(address) : address;
    Object.assign(document.createElement("a"), { href, download: `${name}.${kind}` }).click();
  });
}
