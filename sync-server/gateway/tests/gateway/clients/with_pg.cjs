// Uses the database at the given URL as a node-postgres application would.

const assert = require("node:assert/strict");
const { Client } = require("pg");

async function main(url) {
  const client = new Client({ connectionString: `${url}&sslmode=no-verify`, enableChannelBinding: true });
  client.on("notice", (notice) => assert.fail(notice.message));
  await client.connect();
  assert.ok(client.connection.stream.encrypted);

  await assert.rejects(client.query({ name: "add", text: "nonsense $1", values: [0] }), { code: "42601" });
  for (const id of [1, 2]) {
    await client.query({ name: "add", text: "INSERT INTO item VALUES ($1)", values: [id] });
  }
  const [updated] = await client.query("UPDATE item SET note = 'a'; TABLE item");
  assert.equal(updated.rowCount, 2);
  const { rows } = await client.query({ text: "SELECT id FROM item ORDER BY id", rows: 1 });
  assert.deepEqual(rows, [{ id: 1 }, { id: 2 }]);
  await client.end();
}

main(process.argv[2]);
