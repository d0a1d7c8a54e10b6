// Runs ONNX files in onnxruntime. Standard input is a list of {file, feeds}, and standard output their outputs.
const fs = require("fs");
const ort = require(process.env.NGPIPE_ONNXRUNTIME);

async function main() {
  ort.env.wasm.numThreads = 1;
  const results = [];
  for (const { file, feeds } of JSON.parse(fs.readFileSync(0, "utf8"))) {
    const session = await ort.InferenceSession.create(fs.readFileSync(file));
    const tensors = {};
    for (const { name, type } of session.inputMetadata) {
      const rows = feeds[name];
      const shape = [rows.length, rows[0].length];
      tensors[name] = name === "numbers"
        ? new ort.Tensor(type, rows.flat().map((text) => (text === "" ? NaN : Number(text))), shape)
        : new ort.Tensor("string", rows.flat(), shape);
    }
    const outputs = await session.run(tensors);
    results.push(Object.fromEntries(Object.entries(outputs).map(([name, tensor]) => [name, Array.from(tensor.data)])));
  }
  console.log(JSON.stringify(results));
}

main();
