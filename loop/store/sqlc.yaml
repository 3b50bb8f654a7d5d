# One schema and one set of queries serve SQLite and PostgreSQL, so they keep to
# what both understand: no sequences, no FOR UPDATE, no now(), no "::".
version: "2"
sql:
  - engine: postgresql
    schema: [migrations, river.sql]
    queries: queries
    gen:
      go:
        package: db
        out: internal/db
        omit_unused_structs: true
        query_parameter_limit: 2
