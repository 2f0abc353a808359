// Runs the viewer that is packed in this script's tag. The security policy admits that one text, by its hash.

const packed = Uint8Array.from(atob(document.currentScript?.dataset.viewer ?? ""), (byte) =>
  byte.charCodeAt(0),
);
const policy = /** @type {any} */ (window).trustedTypes?.createPolicy("viewer", { createScript: String });

new Response(new Response(packed).body?.pipeThrough(new DecompressionStream("deflate")))
  .text()
  .then((code) => {
    const script = document.createElement("script");
    script.text = policy?.createScript(code) ?? code;
    document.head.append(script);
  });
