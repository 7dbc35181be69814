"""Attachments of e-mail."""

from email.message import EmailMessage

import hmmie
from hmmie.formats.page_images import render_page
from tests.formats.pdf_builder import build_pdf


def build_message(number, *attachments):
    message = EmailMessage()
    message["From"] = "billing@example.com"
    message["Subject"] = f"Invoice {number}"
    message["Date"] = f"0{number} Mar 2027 10:00:00 +0000"
    message["Message-ID"] = f"<{number}@example.com>"
    message.set_content("See attached.")
    for name, content in attachments:
        message.add_attachment(content, maintype="application", subtype="octet-stream", filename=name)
    return message


def build_invoice(total):
    return build_pdf([(72, 72, "Total"), (300, 72, total)])


def test_readable_attachment_is_a_document_with_the_metadata_of_its_message(tmp_path):
    attachments = [("März.pdf", build_invoice("10.00")), ("März.pdf", build_invoice("20.00")), ("a.txt", b"Paid")]
    (tmp_path / "a.eml").write_bytes(build_message(1, *attachments).as_bytes())
    message, *documents = hmmie.read(tmp_path / "a.eml")
    assert message.text == "Invoice 1\n\nSee attached.\n"
    assert [(document.id, document.text) for document in documents] == [
        ("<1@example.com>#März.pdf", "Total   10.00"),
        ("<1@example.com>#2-März.pdf", "Total   20.00"),
        ("<1@example.com>#a.txt", "Paid"),
    ]
    assert documents[0].metadata == {**message.metadata, "attachment": "März.pdf"}
    assert (documents[0].timestamp, len(documents[0].layout.pages)) == (message.timestamp, 2)


def test_other_attachments_are_counted_but_logos_are_not(tmp_path, extractor, caplog):
    message = build_message(1, ("tool.exe", b"MZ\0\1"), ("broken.pdf", b"%PDF-1.4"))
    message.add_attachment(b"\x89PNG", maintype="image", subtype="png", disposition="inline", cid="<logo>")
    (tmp_path / "a.eml").write_bytes(message.as_bytes())
    summary = hmmie.extract_to(extractor, tmp_path / "a.eml", tmp_path / "out.csv", jobs=1)
    assert (summary.counts["extracted"], summary.errors) == (1, [])
    assert "2 attachments were skipped" in str(summary)
    assert "a.eml#broken.pdf: is corrupt" in caplog.text


def test_attachments_of_a_mailbox_and_of_a_forwarded_message_are_rendered(tmp_path):
    forwarding_message = build_message(3)
    forwarding_message.add_attachment(build_message(4, ("a.pdf", build_invoice("40.00"))), filename="fwd.eml")
    messages = [build_message(number, ("a.pdf", build_invoice(f"{number}0.00"))) for number in (1, 2)]
    (tmp_path / "a.mbox").write_bytes(
        b"\n".join(message.as_bytes(unixfrom=True) for message in [*messages, forwarding_message])
    )
    invoices = [document for document in hmmie.read(tmp_path / "a.mbox") if document.layout]
    assert [(invoice.id, invoice.timestamp.day) for invoice in invoices] == [
        ("<1@example.com>#a.pdf", 1),
        ("<2@example.com>#a.pdf", 2),
        ("<3@example.com>#fwd.eml#a.pdf", 4),
    ]
    assert len({render_page(invoice.source, invoice.text, 1, 400) for invoice in invoices}) == 3
