"""Size limits of inputs. Input that exceeds one is rejected before it exhausts memory or time."""

MEGABYTE = 1 << 20
#: The maximum size of a line, a cell, a message, or a file that is one document.
MAX_DOCUMENT_BYTES = 64 * MEGABYTE
#: The maximum size of a file that is parsed in memory, such as a workbook or a JSON array.
MAX_IN_MEMORY_BYTES = 256 * MEGABYTE
#: The maximum uncompressed size of a zip archive.
MAX_ARCHIVE_BYTES = 4096 * MEGABYTE
#: The maximum uncompressed size of a workbook.
MAX_WORKBOOK_BYTES = 1024 * MEGABYTE
#: The maximum ratio of uncompressed to compressed size. Text reaches about 10, and a zip bomb far more.
MAX_COMPRESSION_RATIO = 200
#: The maximum number of rows times columns of a worksheet.
MAX_SHEET_CELLS = 20_000_000
#: The maximum width times height of an image. An A4 page at 600 pixels an inch has 35 million.
MAX_IMAGE_PIXELS = 120_000_000
#: The maximum nesting depth of JSON, XML and MIME parts.
MAX_NESTING_DEPTH = 1000
#: The maximum nesting depth of HTML elements.
MAX_HTML_NESTING_DEPTH = 5000
