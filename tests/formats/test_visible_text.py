"""Tests that HTML, Word, mail and SMS readers give what a person sees."""

import pytest

from tests.formats.builders import build_docx, read_content, read_valid_documents, read_valid_texts


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("$12<sup>50</sup> on the 4<sup>th</sup>, 9 m<sup>2</sup>", "$12^50 on the 4th, 9 m2"),
        ("<sup>1</sup>25 kg, 10<sup>-3</sup>", "1 25 kg, 10^-3"),
        ('<p style="color:red; DISPLAY : none">9</p>4', "4"),
        ("<style>/* x */ .a, #b {display:none}</style><p class=a>9<p id=b>8<p>4", "4"),
        ("<style>.a {display:none} .a.on {display:block}</style><p class=a>9<p class='a on'>4", "4"),
        ("<style>@media print {p {display:none}} p:::x {display:none}</style><p>4", "4"),
        ("<table><tr><td>1<td><td>3<tr><td><p>a</p><td><div>b</div></table>", "1\t\t3\na\tb"),
        ("To:<input value=Bo><input type=hidden value=9><select><option>2<option selected>4</select>", "To: Bo 4"),
        ("<head><title/><script src='a.js'/></head><center>Ex&shy;press</center>4", "Express\n4"),
    ],
)
def test_html_text_is_visible_text(source, text, tmp_path):
    assert read_valid_texts(tmp_path, "a.html", source) == [text]


@pytest.mark.parametrize("markup", ["<nav>", "<x-y>", "<p><aside>", "<li><nav>", "<span><div></span>"])
def test_html_nesting_limit_covers_every_element(markup, tmp_path):
    _, (error,) = read_content(tmp_path, "a.html", markup * 20_000)
    assert "nested beyond the limit" in error


@pytest.mark.parametrize(
    "markup", ["<tr><td><font>x", "<tr><td><b>x</td></tr>", "<p><font>x", "<li>x", "<b><p>x</b></p>"]
)
def test_unclosed_html_tags_are_not_nesting(markup, tmp_path):
    start = "<table>" if "<tr>" in markup else "<ul>"
    assert read_valid_texts(tmp_path, "a.html", start + markup * 5100) == ["\n".join("x" * 5100)]


def make_run(text, properties=""):
    """Return the XML of a run of `text`."""
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def make_form_field(data):
    """Return the XML of a legacy form field."""
    return f"<w:r><w:fldChar><w:ffData>{data}</w:ffData></w:fldChar></w:r>"


SUPERSCRIPT = '<w:vertAlign w:val="superscript"/>'
TEXT_BOX = f"<w:txbxContent><w:p>{make_run('7')}</w:p></w:txbxContent>"
ENTRIES = '<w:listEntry w:val="S"/><w:listEntry w:val="M"/>'


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<w:r><w:ptab/></w:r>", "1\t2"),
        (make_run("9", "<w:vanish/>"), "12"),
        (make_run("9", '<w:vanish w:val="0"/>'), "192"),
        (make_run("9", '<w:rStyle w:val="Secret"/>'), "12"),
        (make_run("9", "<w:rPrChange><w:rPr><w:vanish/></w:rPr></w:rPrChange>"), "192"),
        (make_run("9", SUPERSCRIPT) + make_run("5", SUPERSCRIPT), "1^95 2"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0B1"/><w:sym w:font="Symbol" w:char="F06D"/></w:r>', "1±μ2"),
        (make_run("W", '<w:rFonts w:ascii="Symbol"/>'), "1Ω2"),
        (f"<w:r><mc:Choice>{TEXT_BOX}</mc:Choice><mc:Fallback>{TEXT_BOX}</mc:Fallback></w:r>", "1\n7\n2"),
        (make_form_field(f'<w:ddList><w:result w:val="1"/>{ENTRIES}</w:ddList>'), "1M2"),
        (make_form_field(f"<w:ddList>{ENTRIES}</w:ddList>"), "1S2"),
        (make_form_field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'), "1☒2"),
        (f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr>{make_run('Choose')}</w:sdt>", "12"),
    ],
)
def test_docx_text_is_visible_text(markup, text, tmp_path):
    styles = '<w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>'
    content = build_docx(make_run("1") + markup + make_run("2"), styles)
    assert read_valid_texts(tmp_path, "a.docx", content) == [text]


@pytest.mark.parametrize(
    "separator", ["From a@x Mon Mar  1 09:00:00 2027", "From a at x  Mon Mar 01 09:00:00 +0000 2027", "From -", "From "]
)
@pytest.mark.parametrize("line", ["From 9:30 to 11:00", "From 9:30\nTo: 11:00", "From Ana", "From Mon Mar 1 9:30 on"])
def test_mbox_body_line_is_not_a_separator(separator, line, tmp_path):
    content = f"{separator}\nSubject: Hall\n\nBook it.\n\n{line}\nThanks\n\n" * 2
    assert read_valid_texts(tmp_path, "a.mbox", content) == [f"Hall\n\nBook it.\n\n{line}\nThanks\n"] * 2


@pytest.mark.parametrize("body", ["--b\nContent-Transfer-Encoding: base64\n\nOSBjcmF0ZXM=\n--b--\n", "9 crates"])
def test_mail_body_survives_wrong_boundary(body, tmp_path, caplog):
    assert read_valid_texts(tmp_path, "a.eml", f"Content-Type: multipart/mixed; boundary=a\n\n{body}") == ["9 crates"]
    assert "MIME boundary" in caplog.text


@pytest.mark.parametrize(
    ("readable_date", "expected"),
    [
        ("Jan 4, 2027 5:30:00\u202fPM", "2027-01-04T17:30:00-08:00"),
        ("05.01.2027 02:30:00", "2027-01-05T02:30:00+01:00"),
        ("5 Jan 2027 7:00:00 am", "2027-01-05T07:00:00+05:30"),
        ("2027年1月5日 下午2:30:00", "2027-01-05T14:30:00+13:00"),
        ("4.1.2027 14.30.00", "2027-01-04T14:30:00-11:00"),
        ("", "2027-01-05T01:30:00+00:00"),
    ],
)
def test_sms_timestamp_is_local_time(readable_date, expected, tmp_path):
    content = f'<smses><sms date="1799112600000" body="x" readable_date="{readable_date}"/></smses>'
    (document,) = read_valid_documents(tmp_path, "a.xml", content)
    assert document.timestamp.isoformat() == expected


@pytest.mark.parametrize(("terminator", "codec"), [("\r", "utf-8"), ("\r\n", "utf-8"), ("\r\n", "utf-16")])
def test_mail_accepts_line_terminators_and_utf16(terminator, codec, tmp_path):
    message = "From a@x Mon Mar  1 09:00:00 2027\nSubject: Café\n\nat 9\n\n".replace("\n", terminator)
    assert read_valid_texts(tmp_path, "a.mbox", (message * 2).encode(codec)) == ["Café\n\nat 9\n"] * 2
    (text,) = read_valid_texts(tmp_path, "a.eml", message.encode(codec))
    assert text.rstrip() == "Café\n\nat 9"
