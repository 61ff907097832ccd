// Medplum's in-memory FHIR R4 server behind HTTP on a loopback port, which it prints.

import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const require = createRequire(`${process.argv[2]}/`);
globalThis.WebSocket ??= class {}; // Medplum's client names it, and Node.js 20 has none.
const core = require("@medplum/core");
const { readJson } = require("@medplum/definitions");
const { FhirRouter, MemoryRepository } = require("@medplum/fhir-router");

core.indexStructureDefinitionBundle(readJson("fhir/r4/profiles-types.json"));
core.indexStructureDefinitionBundle(readJson("fhir/r4/profiles-resources.json"));
core.indexSearchParameterBundle(readJson("fhir/r4/search-parameters.json"));
const [router, repository] = [new FhirRouter(), new MemoryRepository()];

async function answer({ method, url }, body) {
  if (url === "/metadata") return [core.allOk, { resourceType: "CapabilityStatement", fhirVersion: "4.0.1" }];
  try {
    if (body) core.validateResource(body);
    const request = { method, url, pathname: "", params: {}, query: {}, body, config: { transactions: true } };
    return await router.handleRequest(request, repository);
  } catch (error) {
    return [core.normalizeOperationOutcome(error)];
  }
}

const server = createServer(async (request, response) => {
  const body = await text(request);
  const [outcome, resource] = await answer(request, body && JSON.parse(body));
  response.writeHead(core.getStatus(outcome), { "Content-Type": "application/fhir+json" });
  response.end(JSON.stringify(resource ?? outcome));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
