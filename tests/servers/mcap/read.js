// usage: node read.js FILE. Prints what the MCAP project's reader finds in the file, as one JSON object.
import {readFileSync} from 'node:fs';
import {McapStreamReader} from '@mcap/core';

const reader = new McapStreamReader({validateCrcs: true});
reader.append(readFileSync(process.argv[2]));
const text = bytes => new TextDecoder().decode(bytes);
const schemas = new Map(), channels = new Map(), messages = [];
for (let record; (record = reader.nextRecord());) {
  if (record.type === 'Schema') schemas.set(record.id, {name: record.name, fields: Object.keys(JSON.parse(text(record.data)).properties)});
  if (record.type === 'Channel') channels.set(record.id, record);
  if (record.type !== 'Message') continue;
  const {topic, messageEncoding, schemaId} = channels.get(record.channelId);
  messages.push({
    topic, schema: schemas.get(schemaId) ?? null, sequence: record.sequence, seconds: Number(record.logTime) / 1e9,
    data: messageEncoding === 'json' ? JSON.parse(text(record.data)) : text(record.data),
  });
}
console.log(JSON.stringify({whole: reader.done(), messages}));
