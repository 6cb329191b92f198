import { pathToFileURL } from 'node:url';
import Database from 'libsql';

type Parameter = string | number | null;

/**
 * The only file that touches libsql. It steps round these habits of its own:
 *
 * - `close()` keeps the file open until every statement has been garbage collected. So the connection is to an empty
 *   database in memory, and the file is attached to it as `store`. Detaching closes the file at once.
 * - A statement that meets a lock is never reset, and keeps later transactions open. So locks are taken only by
 *   `exec`, and `run`, `row` and `rows` belong inside `transaction`.
 * - After a failure, `get()` runs again with the parameters of the call that failed. So statements are made anew.
 * - `all()` holds on to 1 kB until a later turn of the event loop collects it. So a write never uses `rows`.
 */
export class Connection {
  readonly #database = new Database(':memory:');
  readonly #statements = new Map<string, Database.Statement<[Parameter[]]>>();

  attach(path: string, access: 'mode=rw' | 'mode=ro' | 'immutable=1'): void {
    this.exec(`ATTACH '${pathToFileURL(path).href.replaceAll("'", '%27')}?${access}' AS store`);
  }

  detach(): void {
    this.exec('DETACH store');
  }

  close(): void {
    this.#statements.clear();
    this.#database.close();
  }

  exec(sql: string): void {
    this.#database.exec(sql);
  }

  transaction<T>(kind: 'read' | 'write', work: () => T): T {
    try {
      // BEGIN alone would leave the read lock to the first statement.
      this.exec(kind === 'write' ? 'BEGIN IMMEDIATE' : 'BEGIN; PRAGMA store.schema_version');
      const result = work();
      this.exec('COMMIT');
      return result;
    } catch (error) {
      this.#statements.clear();
      if (this.#database.inTransaction) this.exec('ROLLBACK');
      throw error;
    }
  }

  run(sql: string, ...parameters: Parameter[]): void {
    // libsql's own `run` also times the statement and builds a report, which doubles the cost of a small one.
    this.row(sql, ...parameters);
  }

  row<Row extends unknown[]>(sql: string, ...parameters: Parameter[]): Row | undefined {
    return this.#prepared(sql).get(parameters) as Row | undefined;
  }

  rows<Row extends unknown[]>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#prepared(sql).all(parameters) as Row[];
  }

  #prepared(sql: string): Database.Statement<[Parameter[]]> {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#database.prepare<[Parameter[]]>(sql);
      if (statement.reader) statement.raw();
      this.#statements.set(sql, statement);
    }
    return statement;
  }
}
