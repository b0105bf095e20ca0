<row r='2'><c r='A2' t='s'><v>0</v></c><c t='s'><v>1</v></c></row><row><c t='inlineStr'><is><t>ada</t><rPh><t>x</t></rPh></is></c><c r='B3' s='1'><v>4.1E5</v></c><c t='b'><v>1</v></c></row>
