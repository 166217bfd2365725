// Stands before Temporal as a hosted service does: TLS, an API key and a client's certificate.
// Usage: node tls-front.mjs HOST:PORT KEY, in a folder with ca.pem, server.pem and server.key.

import { readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";

const UNAUTHENTICATED = 16;
const [target, apiKey] = process.argv.slice(2);
const temporal = connect(`http://${target}`);
const server = createSecureServer({
  cert: readFileSync("server.pem"),
  key: readFileSync("server.key"),
  ca: readFileSync("ca.pem"),
  requestCert: true,
});

server.on("stream", (client, headers) => {
  client.on("error", () => {});
  if (headers.authorization !== `Bearer ${apiKey}`) {
    const refusal = { "grpc-status": UNAUTHENTICATED, "grpc-message": `refused ${headers.authorization}` };
    return client.respond({ "content-type": "application/grpc", ...refusal }, { endStream: true });
  }
  const upstream = temporal.request({ ...headers, ":scheme": "http", authorization: undefined });
  let trailers = {};
  client.pipe(upstream);
  client.on("close", () => upstream.close());
  client.on("wantTrailers", () => client.sendTrailers(trailers));
  upstream.on("error", () => client.destroy());
  upstream.on("trailers", (received) => (trailers = received));
  upstream.on("response", (answer) => {
    if (client.closed) return;
    const isWhole = "grpc-status" in answer;
    client.respond(answer, { endStream: isWhole, waitForTrailers: !isWhole });
    if (!isWhole) upstream.pipe(client);
  });
});
server.listen(0, "127.0.0.1", () => console.log(`Listening on 127.0.0.1:${server.address().port}`));
