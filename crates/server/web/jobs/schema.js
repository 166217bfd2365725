// What the API's own description says of each type of job.

import { remembered } from "../base/server.js";

/** @import { OpenApi, Schema } from "../api.js" */

/** @type {() => Promise<OpenApi>} */
const description = remembered("openapi.json");

/**
 * The schema of the requests of each type of job.
 * @returns {Promise<Map<string, Schema>>}
 */
export async function requestSchemas() {
  const { schema } = (await description()).paths["/v1/jobs"].post.requestBody.content["application/json"];
  return new Map(schema.oneOf?.map((own) => [own.properties?.type.const ?? "", own]));
}

/**
 * A schema, and all that it allows a choice of.
 * @type {(schema: Schema) => Schema[]}
 */
const forms = (schema) => [schema, ...(schema.anyOf ?? schema.oneOf ?? []).flatMap(forms)];

/** @type {(schema: Schema, type: string) => boolean} */
export const allows = (schema, type) => forms(schema).some((form) => [form.type].flat().includes(type));

/** @type {(schema: Schema) => string[]} */
export const choicesOf = (schema) => forms(schema).flatMap((form) => form.enum ?? form.const ?? []);

/**
 * The schema of a list's items.
 * @type {(schema: Schema) => Schema | undefined}
 */
export const itemsOf = (schema) => forms(schema).find((form) => form.items)?.items;
