import { DatabaseSync } from 'node:sqlite';

export function runSqlite(path, script) {
  using connection = new DatabaseSync(path, { enableForeignKeyConstraints: false, timeout: 5000 });
  connection.exec(script);
}
