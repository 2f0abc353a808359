// Inflates the style and the script that are packed in this script's tag. The policy admits both by hash.

const packed = document.currentScript?.dataset ?? {};
const policy = /** @type {any} */ (window).trustedTypes?.createPolicy("viewer", { createScript: String });

function inflate(base64 = "") {
  const bytes = Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"))).text();
}

Promise.all([inflate(packed.style), inflate(packed.script)]).then(([css, code]) => {
  const [style, script] = [document.createElement("style"), document.createElement("script")];
  style.textContent = css;
  script.text = policy?.createScript(code) ?? code;
  document.head.append(style);
  document.head.append(script);
});
