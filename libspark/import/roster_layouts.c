#include "import/roster_layouts.h"

/* To read another system's export, add an entry. The first that fits is taken. */
// clang-format off
static const struct roster_layout layouts[] = {
    /* Blackboard's Grade Center */
    {.headers = {[MEANS_LOGIN] = "Username", [MEANS_ID] = "Student ID",
                 [MEANS_FIRST_NAME] = "First Name", [MEANS_LAST_NAME] = "Last Name",
                 [MEANS_ENROLMENT] = "Availability"},
     .enrolled = {"Yes"}},
    /* Canvas's gradebook */
    {.headers = {[MEANS_LOGIN] = "SIS Login ID", [MEANS_ID] = "SIS User ID",
                 [MEANS_NAME] = "Student"}},
    /* OneRoster's users.csv */
    {.headers = {[MEANS_LOGIN] = "username", [MEANS_FIRST_NAME] = "givenName",
                 [MEANS_LAST_NAME] = "familyName", [MEANS_ROLE] = "role",
                 [MEANS_ENROLMENT] = "enabledUser"},
     .enrolled = {"true"}, .staff = {"teacher", "aide"}},
};
// clang-format on

/* The headers that mean the same in any roster. */
static const struct heading usual_headings[] = {
    {"login logins loginid loginname sisloginid username usernames netid netids networkid logon "
     "logonname unixname unixlogin linuxusername accountname samaccountname computingid "
     "studentlogin studentusername studentnetid userlogin campususername benutzername anmeldename "
     "benutzerkennung nomdutilisateur nombredeusuario gebruikersnaam",
     MEANS_LOGIN, true},
    {"campusemail* universityemail* schoolemail* institutionalemail* institutionemail* "
     "studentemail* officialemail*",
     MEANS_EMAIL, true},
    {"email emails emailaddress emailaddresses emailaddr emailid mail mailaddress primaryemail* "
     "preferredemail* useremail userprincipalname upn eppn emailadresse mailadresse emailadres "
     "courriel adressedecourriel adresseemail correo correoelectronico direcciondecorreo",
     MEANS_EMAIL, true},
    {"studentid studentidnumber studentnumber studentno sisuserid sisid sid orgdefinedid idnumber "
     "emplid bannerid universityid matriculationnumber matrikelnummer usersourcedid",
     MEANS_ID, true},
    {"userid uid user account identifier campusid identifiant usuario kennung", MEANS_LOGIN_OR_ID,
     true},
    {"id sourcedid personid employeeid", MEANS_ID, true},
    {"name fullname studentname displayname student participant realname nombrecompleto nomcomplet",
     MEANS_NAME, false},
    {"firstname first givenname givennames forename fname vorname prenom nombre voornaam",
     MEANS_FIRST_NAME, false},
    {"lastname last surname familyname lname nachname nom nomdefamille apellido apellidos achternaam",
     MEANS_LAST_NAME, false},
    {"role roles courserole rolename userrole enrollmenttype enrolmenttype rolle rollen rol",
     MEANS_ROLE, false},
    {"registrationstatus regstatus enrollmentstatus enrolmentstatus enrollmentstate enrlstatus "
     "enrollstatus enrolled registered availability available enableduser enabled active",
     MEANS_ENROLMENT, false},
    {"status studentstatus statusnote enrollment enrolment statut estado", MEANS_SOME_STATUS,
     false},
    {"dropped withdrawn withdrew suspended isdropped hasdropped iswithdrawn haswithdrawn dropdate "
     "datedropped droppeddate droppedon withdrawaldate withdrawdate withdrawndate datewithdrawn",
     MEANS_LEFT, false},
    {0},
};

static const struct roster_layout no_layout;

static bool fits(const struct roster_layout *layout, const struct table *table,
                 const struct table_row *row)
{
    for (size_t meaning = 0; meaning < MEANING_COUNT; meaning++) {
        const char *header = layout->headers[meaning];
        size_t n = 0;

        while (header && n < row->filled && !same_word(table_nth(table, row, n), header))
            n++;
        if (n == row->filled)
            return false;
    }
    return true;
}

const struct roster_layout *roster_layout_of(const struct table *table,
                                             const struct table_row *header)
{
    for (size_t i = 0; header && i < ARRAY_SIZE(layouts); i++)
        if (fits(&layouts[i], table, header))
            return &layouts[i];
    return &no_layout;
}

static bool has_layout(const struct table *table, const struct table_row *row)
{
    return roster_layout_of(table, row) != &no_layout;
}

const struct vocabulary roster_vocabulary = {.headings = usual_headings, .is_header = has_layout};

enum roster_meaning roster_header_meaning(const struct roster_layout *layout, const char *header,
                                          size_t *rank)
{
    const struct heading *usual = heading_find(&roster_vocabulary, header);

    *rank = 0;
    for (enum roster_meaning meaning = 0; meaning < MEANING_COUNT; meaning++)
        if (layout->headers[meaning] && same_word(header, layout->headers[meaning]))
            return meaning;
    if (!usual)
        return MEANING_COUNT;
    /* Where a layout names no login, a "Username" is that system's own. */
    if (layout != &no_layout && !layout->headers[MEANS_LOGIN] &&
        (usual->meaning == MEANS_LOGIN || usual->meaning == MEANS_LOGIN_OR_ID))
        return MEANING_COUNT;
    *rank = 1 + (size_t)(usual - usual_headings);
    return usual->meaning;
}

bool roster_value_is(const char *text, const char *const values[LAYOUT_VALUES])
{
    for (size_t i = 0; i < LAYOUT_VALUES && values[i]; i++)
        if (same_word(text, values[i]))
            return true;
    return false;
}
