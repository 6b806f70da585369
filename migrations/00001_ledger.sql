-- +goose Up

-- id is the chain's number << 32 | seq. A chain's events therefore lie
-- together, in order, and an append touches no index.
CREATE TABLE events (
    id   INTEGER PRIMARY KEY,
    run  TEXT    NOT NULL,
    seq  INTEGER NOT NULL,
    body TEXT    NOT NULL
);
CREATE UNIQUE INDEX chains ON events (run) WHERE seq = 1;

-- A blob is stored in parts, so that neither side holds a large one in memory.
CREATE TABLE blobs (
    sha256 TEXT    NOT NULL,
    part   INTEGER NOT NULL,
    bytes  BLOB    NOT NULL,
    PRIMARY KEY (sha256, part)
);

-- The leaves of the Merkle log of runs. They outlive pruned runs.
CREATE TABLE leaves (
    id   INTEGER PRIMARY KEY,
    body TEXT NOT NULL
);

-- The runs whose events prune removed.
CREATE TABLE pruned (
    run TEXT PRIMARY KEY
) WITHOUT ROWID;

-- +goose StatementBegin
CREATE TRIGGER events_never_change BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events cannot be changed'); END;

CREATE TRIGGER events_never_go BEFORE DELETE ON events
WHEN NOT EXISTS (SELECT 1 FROM pruned WHERE run = OLD.run)
BEGIN SELECT RAISE(ABORT, 'events cannot be deleted'); END;

-- INSERT OR REPLACE fires no delete trigger, so it is refused here.
CREATE TRIGGER events_only_follow BEFORE INSERT ON events
WHEN NEW.id & 0xffffffff != NEW.seq
  OR EXISTS (SELECT 1 FROM events WHERE id = NEW.id)
  OR CASE NEW.seq
       WHEN 1 THEN EXISTS (SELECT 1 FROM events WHERE run = NEW.run AND seq = 1)
       ELSE NOT EXISTS (SELECT 1 FROM events WHERE id = NEW.id - 1 AND run = NEW.run)
     END
BEGIN SELECT RAISE(ABORT, 'an event must follow the head of its chain'); END;

CREATE TRIGGER blobs_never_change BEFORE UPDATE ON blobs
BEGIN SELECT RAISE(ABORT, 'blobs cannot be changed'); END;

CREATE TRIGGER leaves_never_change BEFORE UPDATE ON leaves
BEGIN SELECT RAISE(ABORT, 'leaves cannot be changed'); END;

CREATE TRIGGER leaves_never_go BEFORE DELETE ON leaves
BEGIN SELECT RAISE(ABORT, 'leaves cannot be deleted'); END;
-- +goose StatementEnd
